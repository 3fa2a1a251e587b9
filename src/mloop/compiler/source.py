"""The front end: a function's syntax tree, proved to be the one that its code was compiled from."""

import __future__

import ast
import linecache
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from mloop.shipping.imports import codes_in

Definition = ast.FunctionDef | ast.Lambda


class Names(NamedTuple):
    local: frozenset[str] = frozenset()
    declared_global: frozenset[str] = frozenset()
    is_generator: bool = False


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield what is in a node, without the bodies of functions and the targets of comprehensions."""
    yield node
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        children: list[ast.AST] = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    elif isinstance(node, ast.comprehension):
        children = [node.iter, *node.ifs]
    else:
        children = [] if isinstance(node, ast.ClassDef) else list(ast.iter_child_nodes(node))
    for child in children:
        yield from _own_nodes(child)


@lru_cache(1024)
def names_in(definition: Definition) -> Names:
    body = definition.body if isinstance(definition.body, list) else [definition.body]
    local = {given.arg for given in ast.iter_child_nodes(definition.args) if isinstance(given, ast.arg)}
    declared: dict[type, set[str]] = {ast.Global: set(), ast.Nonlocal: set()}
    is_generator = False
    for node in (node for statement in body for node in _own_nodes(statement)):
        if isinstance(node, ast.Name):
            local.update(() if isinstance(node.ctx, ast.Load) else [node.id])
        elif isinstance(node, ast.alias):
            local.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Global | ast.Nonlocal):
            declared[type(node)].update(node.names)
        elif isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
            local.add(name)
        is_generator |= isinstance(node, ast.Yield | ast.YieldFrom)
    outer, enclosing = map(frozenset, declared.values())
    return Names(frozenset(local - outer - enclosing), outer, is_generator)


@lru_cache(64)
def compiled(node: ast.Module | ast.stmt, flags: int = 0) -> CodeType:
    module = node if isinstance(node, ast.Module) else ast.Module([node], [])
    with warnings.catch_warnings(action="ignore"):
        code: CodeType = compile(module, "", "exec", flags, dont_inherit=True)
    return code


@lru_cache(64)
def parsed(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _defines(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if not isinstance(node, ast.Lambda) or (code.co_name, code.co_firstlineno) != ("<lambda>", node.lineno):
        return False
    # A line may have several lambdas, even one inside another.
    spans = {(a or 0, c or 0, b or 0, d or 0) for a, b, c, d in code.co_positions() if c != d}
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    own = {(*start, *end), (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)}
    return bool(spans) and all(span in own or (start <= span[:2] and span[2:] <= end) for span in spans)


@lru_cache(256)
def _find(code: CodeType, text: str) -> Definition | None:
    flags = code.co_flags & __future__.annotations.compiler_flag
    try:
        module = parsed(text)
        for statement in module.body:
            if (statement.end_lineno or 0) < code.co_firstlineno:
                continue
            found = [node for node in ast.walk(statement) if _defines(node, code)]
            # A notebook compiles each statement by itself, which can give other code.
            if found and any(code in codes_in(compiled(unit, flags)) for unit in (statement, module)):
                return found[0] if len(found) == 1 and isinstance(found[0], Definition) else None
    except (SyntaxError, ValueError):
        pass  # The file is no longer what the function came from.
    return None


def definition_of(function: FunctionType, sources: Mapping[str, str]) -> Definition | None:
    """`sources` has the text of files that may not be on this machine."""
    code, path = function.__code__, function.__code__.co_filename

    def in_file() -> Definition | None:
        return _find(code, "".join(linecache.getlines(path, function.__globals__)))

    if found := _find(code, sources[path]) if sources.get(path) else in_file():
        return found
    # A worker outlives its job, so what it has read of the file may be out of date.
    linecache.checkcache(path)
    return in_file()


def is_library(function: Any) -> bool:
    return str(function.__module__).startswith("mloop.")
