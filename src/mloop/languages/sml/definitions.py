"""The names that a job may define, the glue that hands them to the binding, and their mistakes."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from mloop.base.errors import Refused


class Definition(NamedTuple):
    place: str
    """The user's file and line."""
    type: str


class Expected(NamedTuple):
    type: str
    usage: str


API = {
    "mloop_map": Expected("string * string -> 'a", "fun mloop_map (key, value) = ..."),
    "mloop_combine": Expected("string -> 'a", "fun mloop_combine key = ... ReduceContext.nextValue () ..."),
    "mloop_reduce": Expected("string -> 'a", "fun mloop_reduce key = ... ReduceContext.nextValue () ..."),
    "mloop_partition": Expected("string * int -> int", "fun mloop_partition (key, reducers) = ..."),
    "setUpReader": Expected("unit -> 'a", "fun setUpReader () = ..."),
    "mloop_read": Expected("unit -> bool", "fun mloop_read () = ..."),
    "mloop_write": Expected("string * string -> 'a", "fun mloop_write (key, value) = ..."),
    "mloop_outputs": Expected("(string * string) list", 'val mloop_outputs = [("rejected", "text")]'),
    **{
        flag: Expected("bool", f"val {flag} = true")
        for flag in ("useCombiner", "useReader", "useWriter", "sortValues", "totalOrder")
    },
}
SWITCHED = {"useCombiner": "mloop_combine", "useReader": "mloop_read", "useWriter": "mloop_write"}
"""Each flag, with the function that it turns on."""


def glue(names: list[str]) -> str:
    """Return the code that follows the job. Its nth line is about the nth name."""
    lines = []
    for name in names:
        setter = f'flag "{name}"' if API[name].type == "bool" else name
        # The first use shows the name's own type, even if the second is rejected.
        lines.append(f"val _ = op {name} val () = MLoopMain.{setter} (op {name})\n")
    return "".join(lines) + "val () = MLoopMain.serve ()\n"


def _is_curried(type_: str) -> bool:
    while (flat := re.sub(r"[({][^(){}]*[)}]", "", type_)) != type_:
        type_ = flat
    return type_.count("->") > 1


def check(path: str, defined: Mapping[str, Definition], rejected: Collection[str]) -> None:
    """Refuse a job without a mapper, or with a definition whose type the glue `rejected`."""
    if "mloop_map" not in defined:
        raise Refused(
            f"{path} does not define mloop_map at its top level. Every job needs one:\n"
            "    fun mloop_map (key, value) = MapContext.emit (key, value)"
        )
    # A curried function can pass for one that returns something to ignore, and would then never run.
    problems = [
        f"{place}: {name} has the type {type_}, but MLoop needs {API[name].type}, as in:\n"
        f"    {API[name].usage}"
        for name, (place, type_) in sorted(defined.items())
        if name in rejected or _is_curried(type_)
    ]
    if problems:
        raise Refused("\n".join(problems))


def warnings(path: str, places: Mapping[str, str], words: Collection[str]) -> Iterator[str]:
    """Yield a warning for each function that the job seems to mean for MLoop, but that will not run."""
    for flag, name in SWITCHED.items():
        if name in places and flag not in places:
            yield f"{places[name]}: {name} is not used, because the job lacks `val {flag} = true`"
    strangers = [word for word in words if word.lower().startswith("mloop") and word not in API]
    for name in API:
        if name in places or not name.startswith("mloop_"):
            continue
        if name in words:
            yield f"{path}: {name} is not used, because it is not defined at the top level"
        for word in difflib.get_close_matches(name, strangers, 1, 0.85):
            yield f"{path}: MLoop does not call {word}. Did you mean {name}?"
