"""Making sure that `lru_cache` makes no difference to a function but to its time.

Compiled code passes the cache by, which would go on giving what it had found before some change. So a cached
function is compiled only if the job's files show no way to change what it reads. If the job finds a way
all the same, the task fails.
"""

import ast
import linecache
import re
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType, NoneType
from typing import Any, NamedTuple

from mloop.base.errors import TaskError
from mloop.compiler.source import compiled, parsed
from mloop.core import context
from mloop.shipping.caches import CACHED_FUNCTION
from mloop.shipping.imports import Imports, imported
from mloop.shipping.modules import user_modules

ANY, COUNTS = "*", "cache_info"
"""Among the names that `changed_by` returns, these stand for every name, and for a cache's own counts."""

_FIXED = (NoneType, bool, int, float, str, bytes, range, Decimal, re.Pattern, FunctionType, CACHED_FUNCTION)
_INDIRECT = re.compile(
    r"(?<![\w.])(setattr|delattr|globals|vars|exec)\(|\b(import_module|__import__|reload|patch)\b[(.]"
    r"|\.(__(dict|globals|code|defaults|kwdefaults|setattr)__|f_globals|cell_contents)\b"
)


def is_fixed(given: Any) -> bool:
    """Say whether a value holds nothing that a job changes. A function's own names are seen as it runs."""
    kind = type(given)
    if kind is tuple or kind is frozenset:
        return all(map(is_fixed, given))
    if kind is ModuleType or kind is type:
        return _package(given.__name__ if kind is ModuleType else given.__module__) in sys.stdlib_module_names
    if kind is BuiltinFunctionType:
        return given.__self__ is None or is_fixed(given.__self__)
    return kind in _FIXED


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _assigned(node: ast.AST) -> Iterator[str]:
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            yield each.id
        elif isinstance(each, ast.FunctionDef | ast.ClassDef):
            yield each.name


def _rebound(tree: ast.Module) -> Iterator[str]:
    """Yield the names that a file may give a second value, whatever their scope."""
    imports: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Global | ast.Nonlocal):
            yield from node.names
        elif isinstance(node, ast.For | ast.While):
            yield from _assigned(node)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            origin = getattr(node, "module", "")
            imports |= {f"{origin} {a.name} {a.asname}": a.asname or a.name for a in node.names}
    yield from (name for name, count in Counter([*_assigned(tree), *imports.values()]).items() if count > 1)


class _File(NamedTuple):
    own: set[str]
    """The names of its own that it may give a second value."""
    others: set[str]
    """The attributes that it may change, each after a dot, with `ANY` and `COUNTS`."""
    code: CodeType


@lru_cache(256)
def _read(text: str) -> _File:
    try:
        code = compiled(tree := parsed(text))
    except (SyntaxError, ValueError):  # The file is no longer what was run.
        return _read("")._replace(others={ANY})
    stores = (n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and not isinstance(n.ctx, ast.Load))
    others = {f".{node.attr}" for node in stores if getattr(node.value, "id", "") != "self"}
    others.update([ANY] if _INDIRECT.search(text) else [], [COUNTS] if COUNTS in text else [])
    return _File(set(_rebound(tree)), others, code)


def _files_of(function: FunctionType) -> set[str]:
    """Return the files of the functions that share its globals. In a notebook, each cell is a file."""
    scope = function.__globals__
    members = [member for each in scope.values() if type(each) is type for member in vars(each).values()]
    functions = [each for each in (function, *scope.values(), *members) if type(each) is FunctionType]
    return {each.__code__.co_filename for each in functions if each.__globals__ is scope}


def changed_by(
    function: FunctionType, callers: Iterable[FunctionType], sources: Mapping[str, str]
) -> set[str]:
    """Return the names that the job may change for a function, and the attributes, each after a dot.

    It reads the files that could get hold of the function's module, and all the user's that they import.
    """

    def text(path: str) -> str:
        return sources.get(path) or "".join(linecache.getlines(path))

    def imports_it(source: str) -> bool:
        return package in source and package in map(_package, imported(_read(source).code, ""))

    package, own, users = _package(function.__module__), _files_of(function), set(user_modules())
    paths, names = own.union(sources, *map(_files_of, callers)), []
    for name, module in list(sys.modules.items()):
        is_near = _package(name) == package != "__main__"
        path = (getattr(module, "__file__", None) or "") if is_near or name in users else ""
        if path.endswith(".py") and (is_near or imports_it(text(path))):
            paths.add(path)
            names.append(name)
    files = Imports(names, [_read(text(path)).code for path in paths]).files.values()
    paths.update(str(path) for path in files if path.suffix == ".py")
    return set().union(
        *(_read(text(path)).others for path in paths), *(_read(text(path)).own for path in own)
    )


class Read(NamedTuple):
    """Something that a function has read under a cache."""

    name: str
    function: str
    look: Callable[[], Any]
    seen: Any


def _check(reads: dict[Hashable, Read]) -> None:
    for name, function, look, seen in reads.values():
        if look() is not seen:
            raise TaskError(
                f"the job has changed {name}, which {function}() reads under lru_cache, so its results "
                f"depend on what is in the cache. Pass {name} as an argument, or run with --no-compile"
            )


def rely_on(reads: Mapping[Hashable, Read]) -> None:
    """Fail the running task, now or at its end, if what compiled code reads under a cache has changed."""

    def begin() -> dict[Hashable, Read]:
        context.task().resources.push(lambda error, *_: None if error else _check(earliest))
        return {}

    if reads:
        earliest = context.task().once(rely_on, begin)
        earliest.update({**reads, **earliest})
        _check(earliest)
