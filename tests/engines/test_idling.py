import subprocess
import sys
import tomllib

from mloop.core.workload import OLDEST_LLVMLITE
from tests.support import ROOT, Mloop

IDLE = """
    import os, sys
    from mloop.core import columns, numbering
    from mloop.engines.local import idling
    from mloop.native import machine

    requests, sender = os.pipe()
    os.write(sender, b"x")
    idling.prepare(requests)
    assert not any(name.startswith("mloop.compiler") for name in sys.modules)
    os.read(requests, 1)
    idling.prepare(requests)
    assert "mloop.compiler.runner" in sys.modules
    loaded = machine.load.cache_info().misses
    numbers, _ = numbering.Numbering().number(columns.from_python([(1.5, "b"), (2.5, "c"), (1.5, "b")]))
    assert list(numbers) == [0, 1, 0] and machine.load.cache_info().misses == loaded == 6, loaded
"""


def test_a_worker_loads_the_shared_kernels_only_while_no_task_waits(write):
    subprocess.run([sys.executable, write("idle.py", IDLE)], check=True)


def test_a_compilers_library_that_is_too_old_is_left_alone(write, tmp_path):
    write("site/llvmlite/__init__.py", "raise RuntimeError('too old')")
    write("site/llvmlite-0.43.0.dist-info/METADATA", "Name: llvmlite\nVersion: 0.43.0\n")
    job = write("job.py", "import mloop\njob = mloop.Job(lambda _, line: [(line, 1)], mloop.Sum)")
    mloop = Mloop(env={"PYTHONPATH": str(tmp_path / "site"), "MLOOP_COMPILE": "always"})
    assert mloop("run", job, "-", input="a\nb\na\n").stdout == "a\t2\nb\t1\n"
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert "llvmlite>={}.{}".format(*OLDEST_LLVMLITE) in needed
