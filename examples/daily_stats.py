"""Daily statistics for each page in a web server's log, as Parquet with a folder for each day.

The log is in the Common or Combined Log Format, and a day is the server's own. Other lines are kept in
`_malformed`.

    mloop run daily_stats.py data/access.log -o stats
"""

import re
from datetime import datetime
from functools import lru_cache

import mloop

HIT = re.compile(r'(\S+) \S+ \S+ \[(\d\d/\w{3}/\d{4}):[^]]+\] "[A-Z]+ ([^ "?]+)[^"]*" (\d{3}) (\d+|-)')


@lru_cache
def date_of(text):
    return datetime.strptime(text, "%d/%b/%Y").date()


def mapper(offset, line):
    if hit := HIT.match(line):
        client, day, page, status, size = hit.groups()
        size = 0 if size == "-" else int(size)
        yield (date_of(day), page), (1, int(status >= "400"), size, client, size)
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
