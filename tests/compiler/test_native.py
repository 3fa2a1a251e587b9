"""Loading and caching machine code in surroundings that are hard on it."""

import os
import subprocess
import sys

from mloop.native.cache import cached

CROWDED = """
import ctypes, mmap
from mloop.compiler.text.printing import float_text
from mloop.native import llvm, machine

def crowded(*given, create=llvm.binding.create_mcjit_compiler, pages=[], **named):
    engine = create(*given, **named)
    pages += [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(10_000)]
    pages += [mmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE, 0)]
    pages += [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(3000)]
    pages[9990].close()  # The only gap on this side of the large mapping.
    return engine

llvm.binding.create_mcjit_compiler, context = crowded, machine.Context()
print(ctypes.string_at(*machine.load(float_text).call(context, float_text, 2.5)).decode())
"""


def test_code_finds_its_tables_in_a_crowded_address_space():
    assert subprocess.check_output([sys.executable, "-c", CROWDED]) == b"2.5\n"


def test_a_full_cache_removes_only_its_own_files(tmp_path, monkeypatch):
    monkeypatch.setenv("MLOOP_CACHE", str(tmp_path))
    (folder := tmp_path / "native").mkdir(0o700)
    (folder / "mine.c").touch()
    os.utime(folder / "mine.c", (0, 0))
    for number in range(510):
        cached(str(number), bytes)
    assert (folder / "mine.c").exists()
    assert len(list(folder.iterdir())) < 300


def test_cached_code_that_was_moved_or_is_open_to_others_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setenv("MLOOP_CACHE", str(tmp_path))
    cached("a", lambda: b"a")
    (first,) = (tmp_path / "native").iterdir()
    cached("b", lambda: b"b")
    (second,) = set(first.parent.iterdir()) - {first}
    second.replace(first)
    assert cached("a", lambda: b"again") == b"again"
    first.chmod(0o666)
    assert cached("a", lambda: b"anew") == b"anew"
