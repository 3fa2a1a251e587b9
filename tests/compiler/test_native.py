"""Loading and caching machine code in surroundings that are hard on it."""

import os
import pwd
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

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
FORBIDDING = """
import ctypes, os, sys
ctypes.CDLL(None).prctl(65, *map(ctypes.c_long, (1, 0, 0, 0)))  # PR_SET_MDWE, from Linux 6.3 on.
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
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


def test_a_user_without_a_home_needs_no_cache(monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "MLOOP_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert cached("a", lambda: b"code") == b"code"


def test_a_job_runs_where_new_machine_code_is_forbidden(tmp_path):
    (tmp_path / "job.py").write_text("import mloop\njob = mloop.Job(lambda _, line: [(line, 1)])")
    (tmp_path / "input").write_text("a\n")
    subprocess.run(
        [sys.executable, "-c", FORBIDDING, "-m", "mloop", "run", "job.py", "input", "-o", "out"],
        cwd=tmp_path,
        env=os.environ | {"MLOOP_COMPILE": "always"},
        check=True,
    )
    assert [part.read_text() for part in (tmp_path / "out").glob("part-*")] == ["a\t1\n"]


def test_of_several_that_want_the_same_code_one_makes_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MLOOP_CACHE", str(tmp_path))
    monkeypatch.setattr("mloop.native.cache._LONGEST_WAIT", 60)
    made = []

    def make():
        made.append(time.sleep(0.05))
        return b"code"

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: cached("same", make), range(4))) == {b"code"}
    assert len(made) == len(os.listdir(tmp_path / "native")) == 1
