"""The settings of a process that change what Python code computes.

A worker sets every one for each job, so nothing stays from the job before. A module that is not imported has
its defaults, so this imports none just to look at it.
"""

import importlib
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from mloop.base.errors import TaskError


class _Setting(NamedTuple):
    module: str
    get: Callable[[Any], Any]
    set: Callable[[Any, Any], object]
    default: Any
    is_imported_for_it: bool = True
    """Otherwise it is too slow to import, and is set only if the job has imported it."""


def _umask(os: Any) -> int:
    # Setting it is the only portable way to read it, and other threads may be creating files.
    with suppress(FileNotFoundError), open("/proc/self/status", "rb") as status:
        return int(status.read().partition(b"Umask:")[2].split()[0], 8)
    os.umask(mask := os.umask(0o077))
    return int(mask)


_DECIMAL = {"prec": 28, "rounding": "ROUND_HALF_EVEN", "Emin": -999999, "Emax": 999999}
_DECIMAL |= {"capitals": 1, "clamp": 0}


def _decimal(context: Any) -> tuple[dict[str, Any], list[str]]:
    traps = sorted(signal.__name__ for signal, is_set in context.traps.items() if is_set)
    return {name: getattr(context, name) for name in _DECIMAL}, traps


def _set_decimal(decimal: Any, contexts: Any) -> None:
    # New threads start from the second.
    for context, (fields, traps) in zip(
        (decimal.getcontext(), decimal.DefaultContext), contexts, strict=True
    ):
        for name, value in fields.items():
            setattr(context, name, value)
        for signal in context.traps:
            context.traps[signal] = signal.__name__ in traps
        context.clear_flags()


def _dialects(csv: Any) -> dict[str, dict[str, Any]]:
    own = sorted(set(csv.list_dialects()) - {"excel", "excel-tab", "unix"})
    dialects = {name: csv.get_dialect(name) for name in own}
    return {name: {a: getattr(d, a) for a in dir(d) if a[0] != "_"} for name, d in dialects.items()}


def _set_dialects(csv: Any, dialects: Mapping[str, Any]) -> None:
    for name in _dialects(csv):
        csv.unregister_dialect(name)
    for name, fields in dialects.items():
        csv.register_dialect(name, **fields)


def _first_weekday(calendar: Any) -> int:
    """A script may stand beside a calendar.py of the user's own, which has no such setting."""
    return int(calendar.firstweekday()) if hasattr(calendar, "setfirstweekday") else 0


def _set_first_weekday(calendar: Any, day: int) -> None:
    if day != _first_weekday(calendar):
        calendar.setfirstweekday(day)


# Not LC_CTYPE, which Python sets from each machine's variables as it starts.
_CATEGORIES = ("LC_COLLATE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME")


def _set_locale(locale: Any, names: Mapping[str, str]) -> None:
    for category, name in names.items():
        try:
            locale.setlocale(getattr(locale, category), name)
        except locale.Error:
            raise TaskError(f"the driver uses the locale {name}, which this machine lacks") from None


_PRINTING = {"precision": 8, "threshold": 1000, "edgeitems": 3, "linewidth": 75, "suppress": False}
_PRINTING_FORM = {"nanstr": "nan", "infstr": "inf", "sign": "-", "floatmode": "maxprec", "legacy": False}
_NUMPY_PRINTING = {**_PRINTING, **_PRINTING_FORM, "formatter": None}


def _table_options(pandas: Any) -> dict[str, Any]:
    config = sys.modules["pandas._config.config"]
    values = {
        name: reduce(getitem, name.split("."), config._global_config) for name in config._registered_options
    }
    return {name: value for name, value in values.items() if value != config._registered_options[name].defval}


def _set_table_options(pandas: Any, values: Mapping[str, Any]) -> None:
    with warnings.catch_warnings(action="ignore"):
        for name in _table_options(pandas):
            pandas.reset_option(name)
        for name, value in values.items():
            pandas.set_option(name, value)


def _pair(module: str, getter: str, setter: str, default: object) -> _Setting:
    return _Setting(module, lambda m: getattr(m, getter)(), lambda m, v: getattr(m, setter)(v), default)


_SETTINGS = {
    "recursion": _pair("sys", "getrecursionlimit", "setrecursionlimit", 1000),
    "digits": _pair("sys", "get_int_max_str_digits", "set_int_max_str_digits", 4300),
    "arguments": _Setting("sys", lambda sys: list(sys.argv), lambda sys, v: setattr(sys, "argv", v), [""]),
    "umask": _Setting("os", _umask, lambda os, mask: os.umask(mask), 0o022),
    "timeout": _pair("_socket", "getdefaulttimeout", "setdefaulttimeout", None),
    "weekday": _Setting("calendar", _first_weekday, _set_first_weekday, 0),
    "field limit": _pair("_csv", "field_size_limit", "field_size_limit", 128 << 10),
    "dialects": _Setting("_csv", _dialects, _set_dialects, {}),
    "decimal": _Setting(
        "decimal",
        lambda decimal: [_decimal(decimal.getcontext()), _decimal(decimal.DefaultContext)],
        _set_decimal,
        [(_DECIMAL, ["DivisionByZero", "InvalidOperation", "Overflow"])] * 2,
    ),
    "locale": _Setting(
        "_locale",
        lambda locale: {name: locale.setlocale(getattr(locale, name)) for name in _CATEGORIES},
        _set_locale,
        dict.fromkeys(_CATEGORIES, "C"),
    ),
    "float errors": _Setting(
        "numpy",
        lambda numpy: (numpy.geterr(), numpy.geterrcall()),
        lambda numpy, handling: (numpy.seterr(**handling[0]), numpy.seterrcall(handling[1])),
        ({"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}, None),
    ),
    "array printing": _Setting(
        "numpy",
        lambda numpy: {
            name: value for name, value in numpy.get_printoptions().items() if name in _NUMPY_PRINTING
        },
        lambda numpy, options: numpy.set_printoptions(**options),
        _NUMPY_PRINTING,
    ),
    "table options": _Setting("pandas", _table_options, _set_table_options, {}, is_imported_for_it=False),
}


def changed() -> dict[str, Any]:
    """Return the settings of this thread that are not at their defaults."""
    found = {}
    for name, setting in _SETTINGS.items():
        if sys.modules.get(setting.module):
            # This waits if another thread, such as a submitted job's, is in the midst of importing it.
            value = setting.get(importlib.import_module(setting.module))
            if value != setting.default:
                found[name] = value
    return found


def apply(values: Mapping[str, Any]) -> None:
    """Take on the driver's settings, and the time zone that the environment names."""
    time.tzset()
    for name, setting in _SETTINGS.items():
        if (name in values and setting.is_imported_for_it) or setting.module in sys.modules:
            setting.set(importlib.import_module(setting.module), values.get(name, setting.default))
    if tempfile.tempdir and not os.path.isdir(tempfile.tempdir):
        tempfile.tempdir = None  # The program chose a folder that only its own machine has.
