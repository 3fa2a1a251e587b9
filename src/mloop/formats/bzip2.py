"""Reading a bzip2 file from the middle, or on several threads.

A bzip2 file is a series of blocks that do not depend on each other. Each begins with a 48-bit mark, at any
bit, and has its own checksum. The same bits can also occur by chance inside a block.
"""

import bz2
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np

_BLOCK, _END = 0x314159265359, 0x177245385090
_READ = 256 << 10
# No block is this large, even of random bytes.
_LARGEST = 4 << 20
_MOST_CHANCE_MARKS = 2
_HEADER = re.compile(rb"BZh[1-9]")


def _bits(data: bytes, start: int, stop: int) -> int:
    return int.from_bytes(data[start >> 3 : (stop + 7) >> 3]) >> (-stop & 7) & ((1 << (stop - start)) - 1)


@cache
def _clues() -> tuple[Any, dict[int, list[int]]]:
    """Return the pairs of bytes that a mark can have at an even offset, and how many bits precede each."""
    before: dict[int, list[int]] = {}
    for mark in (_BLOCK, _END):
        for bits in range(16):
            before.setdefault(mark >> (32 - bits) & 0xFFFF, []).append(bits)
    is_clue = np.zeros(1 << 16, np.bool_)
    is_clue[list(before)] = True
    return is_clue, before


def _marks(data: bytes, first: int) -> list[int]:
    """Return the bits, from `first` on, at which marks start. One pass is ten times quicker than 16 finds."""
    is_clue, before = _clues()
    skipped = first >> 4
    pairs = np.frombuffer(data, ">u2", len(data) // 2)[skipped:]
    found = np.flatnonzero(is_clue.take(pairs))
    starts = {
        16 * (skipped + index) - bits
        for index, pair in zip(found.tolist(), pairs[found].tolist(), strict=True)
        for bits in before[pair]
    }
    whole = (start for start in starts if first <= start <= 8 * len(data) - 48)
    return sorted(start for start in whole if _bits(data, start, start + 48) in (_BLOCK, _END))


class _Section(NamedTuple):
    """The bits from one mark to the next, or to the end of the file."""

    start: int
    length: int
    bits: int
    is_last: bool

    def joined(self, other: "_Section") -> "_Section":
        return _Section(self.start, self.length + other.length, self.bits << other.length | other.bits, False)

    @property
    def is_block(self) -> bool:
        return self.bits >> (self.length - 48) == _BLOCK

    def content(self) -> bytes | None:
        """Decompress a block as a stream of its own. None if these bits are not exactly one block."""
        if self.length < 80 or self.is_last or not self.is_block:
            return None
        checksum, padding = self.bits >> (self.length - 80) & 0xFFFFFFFF, -self.length & 7
        stream = (self.bits << 80 | _END << 32 | checksum) << padding
        decompressor = bz2.BZ2Decompressor()
        try:
            content = decompressor.decompress(b"BZh9" + stream.to_bytes((self.length + 80 + padding) >> 3))
        except OSError:
            return None
        return content if decompressor.eof and not decompressor.unused_data else None

    def ends_stream(self) -> bool:
        """Say whether this is an end mark with its checksum, and then only the next stream's header."""
        rest = self.length - 80
        if rest < 0 or self.is_block:
            return False
        after = (self.bits & ((1 << (rest & ~7)) - 1)).to_bytes(rest >> 3).lstrip(b"\0\r\n")
        return not after if self.is_last else bool(_HEADER.fullmatch(after))


def _sections(stored: BinaryIO, start: int) -> Iterator[_Section]:
    stored.seek(start)
    data, mark, scanned = b"", None, 0
    while piece := stored.read(_READ):
        data += piece
        for found in _marks(data, scanned):
            if mark is not None:
                yield _Section(8 * start + mark, found - mark, _bits(data, mark, found), False)
            mark = found
        scanned = max(0, 8 * len(data) - 47)
        if len(data) > _LARGEST:
            raise ValueError(f"no block starts in the {_LARGEST >> 20} MiB after byte {start}")
        if mark is not None:
            done = mark >> 3
            data, start, mark, scanned = data[done:], start + done, mark & 7, scanned - 8 * done
    if mark is not None:
        yield _Section(8 * start + mark, 8 * len(data) - mark, _bits(data, mark, 8 * len(data)), True)


def _ahead(items: Iterator[Any], count: int) -> Iterator[Any]:
    """Yield the items, having drawn `count` more."""
    held = deque(islice(items, count))
    while held:
        held.extend(islice(items, 1))
        yield held.popleft()


def blocks(stored: BinaryIO, start: int = 0, threads: int = 1) -> Iterator[tuple[int, bytes]]:
    """Yield the position and the content of each block that starts at byte `start` or later.

    From the middle, what precedes the first sound block is passed over. So whoever reads the blocks before
    `start` must go on to the next one, and will find any damage.
    """
    if not start:
        stored.seek(0)
        head = stored.read(10)
        if not _HEADER.match(head) or int.from_bytes(head[4:]) not in (_BLOCK, _END):
            raise ValueError("it does not start as one")
    with ExitStack() as cleanup:
        sections = _sections(stored, start)
        started: Iterator[tuple[_Section, Callable[[], bytes | None]]]
        if threads > 1:
            pool = ThreadPoolExecutor(threads)
            cleanup.callback(partial(pool.shutdown, cancel_futures=True))
            started = _ahead(((one, pool.submit(one.content).result) for one in sections), threads + 1)
        else:
            started = ((one, one.content) for one in sections)
        is_in_step = not start
        for section, result in started:
            content = result()
            if content is None and (not is_in_step or section.ends_stream()):
                continue
            position = section.start >> 3
            for following, _ in islice(started, _MOST_CHANCE_MARKS if content is None else 0):
                section = section.joined(following)
                if (content := section.content()) is not None:
                    break
            if content is None:
                raise ValueError(f"the block at byte {position} is damaged or cut short")
            is_in_step = True
            yield position, content


def owned(
    stored: BinaryIO, start: int, end: int, finish: Callable[[Iterator[bytes]], Iterator[bytes]]
) -> Iterator[bytes]:
    """Yield the content of the blocks that start in a range, and what `finish` takes from the later ones."""
    found = blocks(stored, start)
    has_own = not start
    for position, content in found:
        if position >= end:
            if has_own:
                yield from finish(chain([content], (later for _, later in found)))
            return
        has_own = True
        yield content
