"""Calls a routine so that a stray read crashes, and a stray write or a look at the padding shows."""

import ctypes
import mmap
import os
import random
import struct

import numpy as np

from mloop.native.ir import PADDING
from mloop.native.machine import Context, FellBack, load

SCALE = int(os.environ.get("MLOOP_FUZZ_SCALE", "1"))
"""A long campaign multiplies the number of random cases by this."""

FELL_BACK = object()

_SIZE = 1 << 18
_GARBAGE = [
    (piece * PADDING)[:PADDING]
    for piece in (
        b"7",
        b" ",
        b"a",
        b"Z",
        b"\x80",
        b"\xc3\xa9",
        b'"',
        b"\\",
        b",",
        b"e+1",
        b".5",
        b"\n",
        b"]}",
        b"\0",
    )
]
_protect = ctypes.CDLL(None).mprotect


class Fence:
    """Memory between two pages that cannot be touched."""

    def __init__(self, size=_SIZE):
        self.memory = mmap.mmap(-1, size + 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE)
        self.base = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        for page in (0, mmap.PAGESIZE + size):
            assert _protect(ctypes.c_void_p(self.base + page), mmap.PAGESIZE, 0) == 0

    def put(self, data, rng):
        """Place bytes and misleading padding against one of the two pages, and return their address."""
        self._content = data + rng.choice(_GARBAGE)
        self._at = mmap.PAGESIZE + (_SIZE - len(self._content) if rng.random() < 0.7 else 0)
        self.memory[self._at : self._at + len(self._content)] = self._content
        return self.base + self._at

    def is_unchanged(self, start=0):
        return self.memory[self._at + start : self._at + len(self._content)] == self._content[start:]


def fenced_memory(size):
    """Stands in for `machine._memory`. A block ends at a page that cannot be touched."""
    room = size + -size % mmap.PAGESIZE
    return np.frombuffer(Fence(room).memory, np.uint8, size, mmap.PAGESIZE + room - size)


class Caller:
    """Calls routines. A `str` or `bytes` among the arguments becomes an address and a size."""

    def __init__(self, *routines):
        self._program, self._context, self._tight = load(*routines), Context(), Context(0)
        self._fences, self._arena = [Fence() for _ in range(3)], Fence()
        self._rng = random.Random(0)

    def __call__(self, routine, *arguments):
        words, used = [], []
        for given in arguments:
            if isinstance(given, str | bytes):
                data = given.encode() if isinstance(given, str) else given
                used.append(self._fences[len(used)])
                words += [used[-1].put(data, self._rng), len(data)]
            else:
                words.append(given)
        if self._rng.random() < 0.2:
            self._try_a_tight_arena(routine, words)
        found = self._call(self._context, routine, words)
        assert all(fence.is_unchanged() for fence in used)
        return found

    def text(self, routine, *arguments):
        """Call a routine that returns text, and return its bytes."""
        found = self(routine, *arguments)
        return found if found is FELL_BACK else ctypes.string_at(*found)

    def _call(self, context, routine, words):
        try:
            return self._program.call(context, routine, *words)
        except FellBack:
            return FELL_BACK

    def _try_a_tight_arena(self, routine, words):
        size = int(4000 ** self._rng.random())
        start = self._arena.put(bytes(size), self._rng)
        self._tight.empty_arena = struct.pack("qq", start, start + size)
        self._call(self._tight, routine, words)
        assert self._arena.is_unchanged(size)


class Tally:
    """Compares results with Python's, and sees that falling back stays the exception."""

    def __init__(self, most_fallen=0.0):
        self._most_fallen, self._cases, self._fallen = most_fallen, 0, 0

    def check(self, found, wanted, *case):
        self._cases += 1
        if found is FELL_BACK:
            self._fallen += 1
        else:
            assert found == wanted, (found, wanted, *case)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind is None:
            print(f"{self._cases} cases, {self._fallen} fell back")
            assert self._cases > 0
            assert self._fallen <= self._most_fallen * self._cases


def mutated(rng, text, pieces):
    """Insert, remove or replace one character, or cut the text short."""
    at = rng.randrange(len(text) + 1)
    return (
        text[:at] + rng.choice(["", rng.choice(pieces)]) + rng.choice([text[at:], text[at + 1 :]] * 4 + [""])
    )
