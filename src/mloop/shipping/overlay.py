"""Laying the driver's state over a worker's own import of the user's modules."""

import os
from collections.abc import Callable, Mapping
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from mloop.base.errors import TaskError
from mloop.core.columns import ATOMS
from mloop.shipping import assignments, caches
from mloop.shipping.handles import ABSENT, Handle
from mloop.shipping.pickler import attributes_of, is_dispatcher, register_all
from mloop.shipping.state import (
    CONTENT,
    LIBRARIES,
    NAMES,
    RESULT,
    Entry,
    Parts,
    cell_of,
    members_of,
    names_in,
    value_of,
)
from mloop.shipping.wrappers import Wrapper

_replaced: list[Entry] = []


def _complete(sent: object, own: object) -> None:
    """Give an object what its `__getstate__` left out, such as a lock."""
    kind = type(sent)
    if kind.__getstate__ is not object.__getstate__ and not hasattr(kind, "__setstate__"):
        for name in attributes_of(own).keys() - attributes_of(sent).keys():
            vars(sent)[name] = vars(own)[name]


def _merged(sent: Any, own: Any) -> Any:
    """Return the value that the worker uses, given the driver's and that of its own import."""
    if type(sent) in (Handle, Wrapper):
        return sent.instead_of(own)
    if type(sent) is not Parts:
        if type(sent) is type(own) and not isinstance(sent, type):
            _complete(sent, own)
        return sent
    if sent.kind in (list, tuple):
        owns = dict(enumerate(own)) if type(own) is sent.kind else {}
        merged = (_merged(member, owns.get(at, ABSENT)) for at, member in sent.members.items())
        return sent.kind(member for member in merged if member is not ABSENT)
    if type(own) is not sent.kind:
        if sent.whole.on_use or (issubclass(sent.kind, dict) and sent.kind is not dict):
            return sent.whole.instead_of(own)
        own = object.__new__(sent.kind) if sent.kind.__new__ is object.__new__ else sent.kind()
    holder = own if isinstance(own, dict) else vars(own)
    members = {key: _merged(member, holder.get(key, ABSENT)) for key, member in sent.members.items()}
    holder.clear()
    holder.update({key: member for key, member in members.items() if member is not ABSENT})
    return own


def _relocated(sent: Any, own: Any, is_same: Callable[[str, str], bool], seen: set[int]) -> Any:
    """Return the driver's value, but with the worker's paths to the data that travelled with the modules."""
    if type(sent) is not type(own) or sent is own or id(sent) in seen:
        return sent
    if isinstance(sent, str | PurePath):
        return own if is_same(str(sent), str(own)) else sent
    if type(sent) in ATOMS or not (theirs := members_of(sent)) or not (ours := members_of(own)):
        return sent
    seen.add(id(sent))
    moved = {key: _relocated(member, ours.get(key), is_same, seen) for key, member in theirs.items()}
    moved = {key: member for key, member in moved.items() if member is not theirs[key]}
    if type(sent) is tuple:
        return tuple((theirs | moved).values()) if moved else sent
    for key, member in moved.items():
        (sent if isinstance(sent, dict | list) else vars(sent))[key] = member
    return sent


def _same_path(module: ModuleType) -> Callable[[str, str], bool]:
    depth = module.__name__.count(".") + hasattr(module, "__path__")
    root = PurePath(module.__file__ or "").parents[depth]
    roots = {str(root), os.path.realpath(root)}
    return lambda sent, own: any(own.startswith(root) and sent.endswith(own[len(root) :]) for root in roots)


def apply(entries: list[Entry]) -> None:
    """Give a worker's modules the driver's state."""
    is_same, in_library = None, False
    for owner, name, sent in entries:
        if name == LIBRARIES:
            is_same, in_library = None, True
            continue
        if name == NAMES:
            for deleted in set(names_in(owner)).difference(sent):
                delattr(owner, deleted)
            continue
        own = value_of(owner, name)
        if name == "__file__":
            is_same, in_library = _same_path(owner) if sent and own != sent else None, False
        elif name == "__code__":
            _replace_code(owner, sent)
        elif name == RESULT:
            if sent:
                caches.prime(owner, sent)
        elif name.endswith(CONTENT):
            _refill(owner, name, sent)
        elif name == "registry" and is_dispatcher(owner):
            register_all(owner, sent if isinstance(sent, Mapping) else {})
        else:
            value = _merged(_relocated(sent, own, is_same, set()) if is_same else sent, own)
            if name[0] == "<" and value is not ABSENT:
                cell_of(owner, name).cell_contents = value
            elif value is not own:
                setattr(owner, name, value)
                _replaced.extend([Entry(owner, name, own)] if in_library else ())


def _refill(owner: Any, name: str, sent: Any) -> None:
    container = value_of(owner, name.removesuffix(CONTENT))
    if isinstance(container, dict | list | set):
        _replaced.append(Entry(container, CONTENT, assignments.content(container)))
        assignments.refill(container, _merged(sent, assignments.content(container)))
    else:  # The library makes it on first use.
        _replaced.append(Entry(owner, name.removesuffix(CONTENT), container))
        setattr(owner, name.removesuffix(CONTENT), _merged(sent, container))


def undo() -> None:
    """Put back what was assigned in libraries, which stay imported for the next job."""
    while _replaced:
        owner, name, own = _replaced.pop()
        if name == CONTENT:
            assignments.refill(owner, own)
        elif own is not ABSENT:
            setattr(owner, name, own)
        elif name in vars(owner):
            delattr(owner, name)


def _replace_code(function: Any, code: CodeType) -> None:
    """The file may have been edited since the driver imported it."""
    if not isinstance(function, FunctionType) or function.__code__.co_freevars != code.co_freevars:
        raise TaskError(f"{code.co_filename} has changed since it was imported; reload it, or start again")
    if function.__code__ != code:
        function.__code__ = code
