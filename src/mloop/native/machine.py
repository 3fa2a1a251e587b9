"""Loading native code, and calling it."""

import ctypes
import mmap
import struct
import threading
from collections.abc import Hashable
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mloop.native import ir
from mloop.native.ir import BOOL, FLOAT, INT, PADDING, Function, Module
from mloop.native.routines import RARE

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_FORMATS = {INT: "q", FLOAT: "d", BOOL: "?7x"}
_MAPPED_FROM = 1 << 22


class FellBack(Exception):
    def __init__(self, reason: int) -> None:
        self.reason = reason


def _memory(size: int) -> NDArray[np.uint8]:
    """Return zeros. All memory that is handed to native code comes from here, so tests can fence it."""
    if size < _MAPPED_FROM:
        return np.zeros(size, np.uint8)
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS), np.uint8)


class Block:
    """Zeroed memory, followed by padding. Its address is good for as long as the block is kept."""

    def __init__(self, size: int, is_dense: bool = False) -> None:
        """All of a dense block will be used, so it is worth large pages."""
        whole = _memory(size + PADDING)
        if is_dense and isinstance(mapped := getattr(whole.base, "obj", None), mmap.mmap):
            with suppress(OSError):  # The kernel may have none.
                mapped.madvise(mmap.MADV_HUGEPAGE)
        self.bytes = whole[:size]
        self.address: int = whole.ctypes.data

    @staticmethod
    def of(data: Any) -> "Block":
        """Copy bytes, or anything else with a contiguous buffer."""
        given = np.frombuffer(data, np.uint8)
        block = Block(len(given))
        block.bytes[:] = given
        return block

    @property
    def words(self) -> NDArray[np.int64]:
        return self.bytes.view(np.int64)


@cache
def _compiled_apart(name: str) -> tuple["Program", int]:
    module = Module()
    routine = RARE[name].within(module, itself=True)
    address = ir.Word(INT, f"ptrtoint (ptr {routine.name} to i64)")
    program = Program(
        module, {name: module.function(name, "address", [], [INT], lambda f: f.leave([address]))}
    )
    return program, program.call(Context(0), name)


class _Failure(threading.local):
    error: BaseException | None = None


_FAILURE = _Failure()


@_ENTRY  # type: ignore[untyped-decorator]
def _resolve(name: int) -> int:
    """Native code calls this. No exception can pass through it, so `Program.call` raises that afterwards."""
    try:
        return _compiled_apart(ctypes.string_at(name).decode())[1]
    except BaseException as error:
        _FAILURE.error = error
        return 0


class Context:
    """What one caller needs to run native code, with the arena that `allocate` takes memory from."""

    def __init__(self, arena_size: int = 1 << 22) -> None:
        self.block, self._arena = Block(ir.CONTEXT_SIZE), Block(arena_size)
        self.empty_arena = struct.pack("qq", self._arena.address, self._arena.address + arena_size)
        self.view = self.block.bytes.data
        self.block.words[ir.RESOLVER // 8] = ctypes.cast(_resolve, ctypes.c_void_p).value or 0


def _write_entry(module: Module, name: str, callee: Function) -> None:
    def write(f: Function) -> None:
        def place(index: int) -> ir.Word:
            return f.binary("+", f.context, ir.ARGUMENTS + 8 * index)

        given = [f.load(place(index), parameter.kind) for index, parameter in enumerate(callee.parameters)]
        for index, result in enumerate(f.call(callee, *given)):
            f.store(place(index), f.number(result))
        f.leave()

    body = module.function(name, name, [], [], write, "noinline")
    module.declare("declare i32 @_setjmp(ptr) returns_twice")
    module.add(f"""define i64 @{name}(i64 %context) {{
%base = inttoptr i64 %context to ptr
%buffer = getelementptr i8, ptr %base, i64 {ir.JUMP_BUFFER}
%jumped = call i32 @_setjmp(ptr %buffer) returns_twice
%first = icmp eq i32 %jumped, 0
br i1 %first, label %run, label %fell
run:
call void {body.name}(i64 %context)
ret i64 0
fell:
%place = getelementptr i8, ptr %base, i64 {ir.REASON}
%reason = load volatile i64, ptr %place
ret i64 %reason
}}""")


class Program:
    """A module, compiled, of which Python can call the functions in `entries`."""

    def __init__(self, module: Module, entries: dict[Hashable, Function]) -> None:
        from mloop.native import llvm

        for index, function in enumerate(entries.values()):
            _write_entry(module, f"entry{index}", function)
        self._code = llvm.load(module.text())
        self._entries = {
            key: (
                _ENTRY(self._code.get_function_address(f"entry{index}")),
                struct.Struct("".join(_FORMATS[parameter.kind] for parameter in function.parameters)),
                struct.Struct("".join(_FORMATS[kind] for kind in function.results)),
            )
            for index, (key, function) in enumerate(entries.items())
        }

    def call(self, context: Context, key: Hashable, *arguments: float) -> Any:
        """Run an entry with an empty arena. What it allocates can be read until the context's next call."""
        entry, parameters, results = self._entries[key]
        context.view[:16] = context.empty_arena
        parameters.pack_into(context.view, ir.ARGUMENTS, *arguments)
        if reason := entry(context.block.address):
            error, _FAILURE.error = _FAILURE.error, None
            raise error or FellBack(reason)
        found = results.unpack_from(context.view, ir.ARGUMENTS)
        return found if len(found) > 1 else found[0] if found else None


_RECENT: dict[Hashable, Program] = {}


def program_for(module: Module, name: str, entry: Function) -> Program:
    """Return a program with one entry. Each task has its own instance of a job, but mostly the same code."""
    key = name, entry.name, module.outline()
    _RECENT[key] = found = _RECENT.pop(key, None) or Program(module, {name: entry})
    if len(_RECENT) > 16:
        del _RECENT[next(iter(_RECENT))]
    return found


@lru_cache(64)
def load(*routines: Any) -> Program:
    """Compile routines, each as the key of its own entry."""
    module = Module()
    return Program(module, {routine: routine.within(module) for routine in routines})
