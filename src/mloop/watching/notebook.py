"""A result as a notebook shows it."""

import reprlib
from collections.abc import Callable
from itertools import islice

from mloop.base.errors import MLoopError
from mloop.driver.outcome import Outcome
from mloop.watching.markup import Markup, shortened, tag

_ROWS = 10
_COUNTERS = 8
# Notebooks would read dollar signs in users' text as mathematics.
_VERBATIM = "tex2jax_ignore.mathjax_ignore"

_SHOWN = reprlib.Repr()
_SHOWN.maxstring = _SHOWN.maxother = 80
_SHOWN.maxtuple = _SHOWN.maxlist = _SHOWN.maxdict = 8


def _row(name: str, cells: list[str]) -> Markup:
    return tag("tr", (tag(name, shortened(cell, 160), style="text-align:left") for cell in cells))


def result_table(title: str, finished: Callable[[], Outcome] | None) -> str:
    """Return a result's first records as HTML. `finished` gives its outcome, once the job has ended."""
    caption = tag("p", title)
    if finished is None:
        return str(caption)
    try:
        outcome = finished()
        pairs = list(islice((pair for batch in outcome.batches() for pair in batch.pairs()), _ROWS))
    except MLoopError as error:
        return str(tag(f"div.{_VERBATIM}", caption, tag("pre", shortened(str(error), 4000))))
    rows = [_row("td", [_SHOWN.repr(key), _SHOWN.repr(value)]) for key, value in pairs]
    if (rest := outcome.records - len(pairs)) > 0:
        rows.append(_row("td", ["…", f"{rest:,} more"]))
    counters = [f"{shortened(name, 80)}: {count:,}" for name, count in outcome.history.counters.items()]
    if len(counters) > _COUNTERS:
        counters[_COUNTERS:] = ["…"]
    records = tag("table", tag("thead", _row("th", ["key", "value"])), tag("tbody", rows)) if rows else None
    footer = tag("p", "Counters: " + "; ".join(counters)) if counters else None
    return str(tag(f"div.{_VERBATIM}", caption, records, footer))
