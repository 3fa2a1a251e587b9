"""A result as a notebook shows it."""

import reprlib
from itertools import islice
from typing import TYPE_CHECKING

from mloop.errors import MLoopError
from mloop.watching.markup import Markup, shortened, tag

if TYPE_CHECKING:
    from mloop.api.result import Result

_ROWS = 10
_COUNTERS = 8
# Notebooks would read dollar signs in users' text as mathematics.
_VERBATIM = "tex2jax_ignore.mathjax_ignore"

_SHOWN = reprlib.Repr()
_SHOWN.maxstring = _SHOWN.maxother = 80
_SHOWN.maxtuple = _SHOWN.maxlist = _SHOWN.maxdict = 8


def _row(name: str, cells: list[str]) -> Markup:
    return tag("tr", (tag(name, shortened(cell, 160), style="text-align:left") for cell in cells))


def result_table(result: "Result") -> str:
    """Return a result's first records as HTML, without waiting for a job or reading all of its output."""
    caption = tag("p", repr(result).removeprefix("<mloop.").removesuffix(">"))
    if not result.finished:
        return str(caption)
    try:
        pairs = list(islice(result, _ROWS))
    except MLoopError as error:
        return str(tag(f"div.{_VERBATIM}", caption, tag("pre", shortened(str(error), 4000))))
    rows = [_row("td", [_SHOWN.repr(key), _SHOWN.repr(value)]) for key, value in pairs]
    if (rest := result.outcome.records - len(pairs)) > 0:
        rows.append(_row("td", ["…", f"{rest:,} more"]))
    counters = [f"{shortened(name, 80)}: {count:,}" for name, count in result.counters.items()]
    if len(counters) > _COUNTERS:
        counters[_COUNTERS:] = ["…"]
    records = tag("table", tag("thead", _row("th", ["key", "value"])), tag("tbody", rows)) if rows else None
    footer = tag("p", "Counters: " + "; ".join(counters)) if counters else None
    return str(tag(f"div.{_VERBATIM}", caption, records, footer))
