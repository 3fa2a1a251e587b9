"""What a small job imports, and what that does to the user's process."""

import gc
import subprocess
import sys

import pytest

from mloop.base.importing import collector_paused

SCRIPT = """
import importlib, importlib.util, sys, mloop

def plain(key, value):
    name = "PANDAS".lower()
    yield importlib.util.find_spec(name) is not None, name in sys.modules

def late(key, value):
    import pyarrow as pa
    pd = importlib.import_module("PANDAS".lower())
    yield key, pa.array([pd.Timestamp(0), pd.NaT, pd.NA], from_pandas=True).null_count

before = mloop.Job(plain).run(mloop.items([0]), workers=1)
print(list(mloop.Job(plain).run(before, workers=1)))
print(list(mloop.Job(late).run(before, workers=1)))
"""


@pytest.fixture
def printed_by(write):
    write("in.txt", "a\nb\n")
    return lambda script: subprocess.check_output([sys.executable, "-c", script], text=True)


def test_workers_import_pandas_only_for_a_job_that_does(printed_by):
    assert printed_by(SCRIPT) == "[(True, False)]\n[(True, 2)]\n"


def test_reading_a_small_result_does_not_import_pandas(printed_by):
    script = (
        "import sys, mloop\n"
        "job = mloop.Job(lambda at, line: [(line, (at, 0.5, b'', True))], reducers=1)\n"
        "print(list(job.run('in.txt')), sys.modules.keys() & {'pandas'})"
    )
    assert printed_by(script) == "[('a', (0, 0.5, b'', True)), ('b', (2, 0.5, b'', True))] set()\n"


def test_the_driver_of_a_plain_job_imports_only_what_it_needs(printed_by):
    script = (
        "import sys, mloop\n"
        "mloop.Job(lambda at, line: [(line, 1)], mloop.Sum).run('in.txt', 'out')\n"
        "print(sys.modules.keys() & {'pyarrow', 'pyarrow.compute', 'llvmlite', 'difflib'})"
    )
    assert printed_by(script) == "{'pyarrow'}\n"


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_first_job_leaves_the_garbage_collector_as_it_was(is_enabled, printed_by):
    script = (
        "import gc, mloop\n"
        f"gc.set_threshold(500, 5, 5), gc.enable() if {is_enabled} else gc.disable()\n"
        "before = gc.get_freeze_count()\n"
        "mloop.Job().run('in.txt')\n"
        "print(gc.isenabled(), gc.get_threshold()[:2], gc.get_freeze_count() - before)"
    )
    assert printed_by(script) == f"{is_enabled} (500, 5) 0\n"


def test_jobs_that_start_on_two_threads_leave_the_garbage_collector_on(monkeypatch):
    other = collector_paused()
    other.__enter__()

    def just_before_the_other_ends():
        monkeypatch.undo()
        answer = gc.isenabled()
        other.__exit__(None, None, None)
        return answer

    monkeypatch.setattr(gc, "isenabled", just_before_the_other_ends)
    with collector_paused():
        pass
    assert gc.isenabled()


@pytest.mark.parametrize(("options", "children"), [("workers=0", 0), ("workers=1", 1)])
def test_only_a_job_with_workers_starts_a_process(options, children, printed_by):
    script = (
        f"import mloop, psutil\nmloop.Job().run('in.txt', {options})\nprint(len(psutil.Process().children()))"
    )
    assert printed_by(script) == f"{children}\n"


def test_a_task_has_all_of_arrows_compute_functions(printed_by):
    script = (
        "import mloop\n"
        "def mapper(_, line):\n"
        "    import pyarrow.compute as pc, pyarrow.vendored.docscrape as parser\n"
        "    yield pc.utf8_lpad(line, width=2, padding='-').as_py(), hasattr(parser, 'FunctionDoc')\n"
        "print(list(mloop.Job(mapper).run('in.txt')))"
    )
    assert printed_by(script) == "[('-a', True), ('-b', True)]\n"
