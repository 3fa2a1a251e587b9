"""Daily statistics for each page in a web server's log, as Parquet with a folder for each day.

The log is in the Common or Combined Log Format, and a day is the server's own. Other lines are kept in
`_malformed`.

    mloop run daily_stats.py data/access.log -o stats
"""

import re

import mloop

HIT = re.compile(r'(\S+) \S+ \S+ \[(\d\d/\w{3}/\d{4}):[^]]+\] "[A-Z]+ ([^ "?]+)[^"]*" (\d{3}) (\d+|-)')
NAMES = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
MONTHS = {name: f"{number:02}" for number, name in enumerate(NAMES, 1)}


def mapper(offset, line):
    if hit := HIT.match(line):
        client, date, page, status, size = hit.groups()
        day = f"{date[7:]}-{MONTHS[date[3:6]]}-{date[:2]}"
        size = 0 if size == "-" else int(size)
        yield (day, page), (1, int(status >= "400"), size, client, size)
    else:
        mloop.emit("malformed", None, line)


job = mloop.Job(
    mapper,
    (mloop.Sum, mloop.Sum, mloop.Sum, mloop.CountDistinct, mloop.Quantile(0.5)),
    writer=mloop.Parquet(
        key_names=["day", "page"],
        value_names=["hits", "errors", "bytes", "visitors", "median_bytes"],
        partition_by=["day"],
    ),
    outputs={"malformed": "text"},
)
