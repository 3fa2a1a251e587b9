"""Inputs, made once from Debian's dictionary text or from a fixed seed, and kept in MLoop's cache."""

import bz2
import csv
import gzip
import json
import os
import random
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from mloop.base.folders import cache_folder

DICTIONARY = Path("/usr/share/dictd/gcide.dict.dz")
MB = 1_000_000

Maker = Callable[[Path, int], None]
"""Writes a file or a folder of the given size, whose unit is the maker's own."""


def prepare(make: Maker, size: int) -> Path:
    """Return the input that `make` writes, making it unless it is cached."""
    path = cache_folder("bench") / "data" / f"{make.__name__}-{size}"
    if not path.exists():
        partial = path.with_name(f"partial-{os.getpid()}-{path.name}")
        partial.mkdir(parents=True)
        try:
            make(partial / path.name, size)
            (partial / path.name).rename(path)
        finally:
            shutil.rmtree(partial)
    return path


@cache
def _dictionary() -> bytes:
    """Valid UTF-8 whose only white space is the space and LF, so that every tool finds the same words."""
    text = gzip.decompress(DICTIONARY.read_bytes()).decode(errors="ignore")
    return re.sub(r"[^\S \n]", " ", text).encode() + b"\n"


def _cut(lines: bytes, size: int) -> tuple[int, bytes]:
    """Return how many copies of `lines`, and which lines after them, make about `size` bytes."""
    copies, rest = divmod(size, len(lines))
    return copies, lines[: lines.index(b"\n", rest) + 1]


def _repeat(path: Path, lines: bytes, size: int) -> None:
    copies, rest = _cut(lines, size)
    with path.open("wb") as file:
        file.writelines([*[lines] * copies, rest])


def text(path: Path, size: int) -> None:
    """`size` bytes of English: the 40 MB dictionary, repeated."""
    _repeat(path, _dictionary(), size)


def word_counts(size: int) -> Iterator[bytes]:
    """The right answer for `text`, found without reading it all."""
    copies, rest = _cut(_dictionary(), size)
    counts = Counter(rest.split())
    for word, count in Counter(_dictionary().split() if copies else ()).items():
        counts[word] += copies * count
    return (b"%b\t%d" % pair for pair in counts.items())


def non_ascii(path: Path, size: int) -> None:
    """The text with Cyrillic for its small letters, and Chinese characters for its capitals."""
    letters = {ord("a") + n: 0x430 + n for n in range(26)} | {ord("A") + n: 0x4E00 + n for n in range(26)}
    _repeat(path, _cut(_dictionary(), min(size, 30 * MB))[1].decode().translate(letters).encode(), size)


def long_lines(path: Path, size: int) -> None:
    """The text in lines of about 1 MB."""
    lines = _dictionary()[:size].split(b"\n")
    joined = (b" ".join(lines[start : start + 30_000]) + b"\n" for start in range(0, len(lines), 30_000))
    _repeat(path, b"".join(joined), size)


def _scatter(path: Path, size: int, files: int, suffix: str, pack: Callable[[bytes], bytes]) -> None:
    path.mkdir()
    with prepare(text, size).open("rb") as source:
        for number in range(files):
            (path / f"{number:06}{suffix}").write_bytes(pack(source.read(size // files) + source.readline()))


def gzip_files(path: Path, size: int) -> None:
    _scatter(path, size, 8, ".gz", lambda piece: gzip.compress(piece, 6))


def small_files(path: Path, size: int) -> None:
    _scatter(path, size, size // 4000, ".txt", bytes)


def bzip2_text(path: Path, size: int) -> None:
    _scatter(path, size, 1, ".bz2", bz2.compress)


def records(path: Path, size: int) -> None:
    """`size` bytes in lines of 100: ten random letters, a tab and 88 more."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, size // 100, MB):
            lines = rng.integers(ord("a"), ord("z") + 1, (min(MB, size // 100 - start), 100), np.uint8)
            lines[:, 10], lines[:, 99] = ord("\t"), ord("\n")
            file.write(lines.tobytes())


def graph(path: Path, size: int) -> None:
    """About `size` edges in the thesis's format, with a hundred times as many nodes as edges per node."""
    degree = round((size / 100) ** 0.5)
    names = np.array([str(node) for node in range(100 * degree)], object)
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        for name in names:
            edges = ",".join(names[rng.choice(len(names), degree, replace=False)])
            file.write(f"{name}\t{edges}|{'0|GRAY' if name == '0' else 'Integer.MAX_VALUE|WHITE'}\n")


def ranges(path: Path, size: int) -> None:
    """The numbers from 1 to `size`, as twenty lines of FIRST LAST."""
    path.write_text("".join(f"{size * n // 20 + 1} {size * (n + 1) // 20}\n" for n in range(20)))


def empty_board(path: Path, size: int) -> None:
    path.write_text("START\n")


def cells(path: Path, size: int) -> None:
    path.write_text("".join(f"{cell}\n" for cell in range(size)))


def _visits(size: int) -> Iterator[dict[str, object]]:
    """Visits to a web site in order of time: twenty for each user, and most of them to a few pages."""
    rng = random.Random(0)
    agents = ["Mozilla/5.0 (X11, Linux)", "curl/8.5", 'Reader "classic" 2.1']
    for number in range(size):
        yield {
            "time": 1_700_000_000 + 86_400 * number // size,
            "user": f"u{rng.randrange(size // 20 + 1)}",
            "page": f"/page/{int(50_000 ** rng.random())}",
            "bytes": rng.randrange(100_000),
            "agent": rng.choice(agents),
        }


def visits_csv(path: Path, size: int) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["time", "user", "page", "bytes", "agent"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(_visits(size))


def visits_jsonl(path: Path, size: int) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(visit) + "\n" for visit in _visits(size))


def access_log(path: Path, size: int) -> None:
    """The visits in the Common Log Format."""
    stamp = cache(lambda seconds: time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(seconds)))
    line = '{user} - - [{0}] "GET {page} HTTP/1.1" 200 {bytes}\n'
    with path.open("w") as file:
        file.writelines(line.format(stamp(visit["time"]), **visit) for visit in _visits(size))


def shop(path: Path, size: int) -> None:
    """`size` orders in JSONL, and a fifth as many customers in CSV."""
    path.mkdir()
    rng = random.Random(0)
    with (path / "customers.csv").open("w") as file:
        file.write("id,name,country\n")
        for number in range(size // 5):
            file.write(f'c{number},"Name{number}, First",{rng.choice(["DK", "VN", "US", "BR"])}\n')
    with (path / "orders.jsonl").open("w") as file:
        for number in range(size):
            order = {
                "id": number,
                "customer": f"c{rng.randrange(size // 5)}",
                "total": rng.randrange(10**5) / 100,
            }
            file.write(json.dumps(order) + "\n")


def links(path: Path, size: int) -> None:
    """About `size` links: a page has from none to twenty, and early pages are linked to most."""
    rng = random.Random(0)
    pages = size // 10
    with path.open("w") as file:
        for page in range(pages):
            targets = (f"p{int(pages * rng.random() ** 2)}" for _ in range(rng.randrange(21)))
            print(f"p{page}", *targets, file=file)
