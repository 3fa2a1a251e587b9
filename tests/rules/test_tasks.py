"""A task sees what the driver saw."""

import json
import os
import random
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import pytest

import mloop
from tests.rules.programs import program
from tests.support import output_lines, parts

SEE = """
import mloop
def see(function, **options):
    return next(iter(mloop.Job(lambda *_: [(0, function())]).run(mloop.items([0]), **options)))[1]
"""


def script(source, **env):
    """Run a program that has `see(function)`, which calls the function in a task. Return what it prints."""
    Path("script.py").write_text(SEE + textwrap.dedent(source))
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, env={**os.environ, **env}
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def compare_with_the_driver(on_engine, on_local, write, seed):
    for name, text in program(seed).items():
        write(name, text)
    run = ["run", "job.py", write("in", "a\nb\n"), "--split-records", 1, "--reducers", 1]
    on_engine(*run, "-o", "out")
    on_local(*run, "-o", "inline", "--workers", 0)
    records = [line.split("\t") for line in output_lines("out")]
    expected = subprocess.check_output([sys.executable, "job.py"], text=True).strip()
    assert [value for key, value in records if key == "probes"] == [expected] * 3
    draws = [number for key, value in records if key == "draws" for number in json.loads(value)]
    assert len(set(draws)) == len(draws) == 3 * 11
    assert parts("out") == parts("inline")


def test_module_state_settings_and_generators_on_every_engine(on_engine, on_local, write):
    compare_with_the_driver(on_engine, on_local, write, seed=0)


@pytest.mark.parametrize("seed", range(1, 5))
def test_wherever_the_state_is_defined(on_local, write, seed):
    compare_with_the_driver(on_local, on_local, write, seed)


@pytest.mark.parametrize("make", [random.Random, np.random.default_rng])
def test_each_job_and_task_has_its_own_stream_and_a_retry_repeats_it(make):
    def rounds(crash):
        rng = make(1)

        class Mapper:
            def __init__(self, held):
                self.held = held

            def __call__(self, index, item):
                yield index, (rng.random(), self.held.random(), make(5).random())
                if crash and not mloop.task().attempt:
                    os._exit(1)

            def close(self):
                pass

        job = mloop.Job(Mapper(rng))
        return [
            draws for _ in range(2) for _, draws in job.run(mloop.items("ab"), workers=1, split_records=1)
        ]

    drawn = rounds(crash=False)
    assert len({number for draws in drawn for number in draws[:2]}) == 8
    assert {draws[2] for draws in drawn} == {make(5).random()}
    assert rounds(crash=True) == drawn


def test_a_job_that_draws_nothing_leaves_the_drivers_numbers_alone():
    before = random.getstate()
    mloop.Job().run(mloop.items([0]), workers=0)
    assert random.getstate() == before


def test_nothing_of_one_job_is_left_for_the_next(write):
    write("helper.py", "SEEN = []")
    source = """
        import helper
        class Table:
            pass
        def disturb():
            import csv, decimal, logging, os, sys, time, warnings
            decimal.getcontext().prec = 3
            csv.field_size_limit(5), sys.setrecursionlimit(9999), warnings.simplefilter("error")
            logging.basicConfig(level=1)
            os.environ["TZ"] = "JST-9"
            time.tzset()
            helper.SEEN.append(1)
            Table.rows = 1
        def look():
            import csv, decimal, logging, sys, time, warnings
            warnings.warn("only shown")
            limits = decimal.getcontext().prec, csv.field_size_limit(), sys.getrecursionlimit()
            logs = logging.root.level, logging.root.handlers
            return *limits, *logs, time.timezone, helper.SEEN, dir(Table)[-1]
        see(disturb, workers=1)
        print(see(look, workers=1))
    """
    assert script(source, TZ="UTC") == ["(28, 131072, 1000, 30, [], 0, [], '__weakref__')"]


def test_tasks_run_the_version_of_a_module_that_the_driver_has(write):
    write("helper.py", "N = 1\ndef value(): return N, 1")
    source = """
        import importlib, helper
        open("helper.py", "w").write("N = 22\\ndef value(): return N, 22")
        print(see(lambda: helper.value()))
        importlib.reload(helper)
        print(see(lambda: helper.value()))
    """
    assert script(source) == ["(1, 1)", "(22, 22)"]


def test_what_the_program_has_deleted_is_gone_in_tasks_too(write):
    write("helper.py", "LIMIT = 1\nclass Base:\n    unit = 'm'\nclass Rule(Base):\n    unit = 'ft'")
    source = """
        import helper
        del helper.LIMIT, helper.Rule.unit
        print(*see(lambda: (getattr(helper, "LIMIT", None), helper.Rule.unit)))
    """
    assert script(source) == ["None m"]


def test_a_kernel_is_the_one_that_the_workers_import_made_unless_the_program_made_it(write):
    helper = """
        import os, numba
        def plain(n): return n + 1
        def late(n): return n + 2
        @numba.njit
        def named(n): return n + 3
        fast, TABLE = numba.njit(plain), {"named": named}
        fast.maker = named.maker = os.getpid()
    """
    write("helper.py", textwrap.dedent(helper))
    source = """
        import os, numba, helper
        from helper import named
        helper.fresh = numba.njit(helper.late)
        def look():
            makers = {kernel.maker for kernel in (helper.fast, helper.TABLE["named"], named)}
            return makers == {os.getpid()}, helper.fresh.py_func(1)
        print(*see(look))
    """
    assert script(source) == ["True 3"]


def test_a_workers_import_neither_empties_a_modules_file_nor_repeats_its_header(write):
    helper = """
        TEXT, DATA = open("text", "w", encoding="utf-8-sig"), open("data", "wb")
        def add(word): TEXT.write(word), DATA.write(word.encode())
        add("head ")
    """
    write("helper.py", textwrap.dedent(helper))
    script("import helper; helper.add('a '); see(lambda: helper.add('task ')); helper.add('b')")
    assert Path("text").read_text("utf-8-sig") == Path("data").read_text() == "head a task b"


def test_what_only_the_driver_has_fails_by_name_if_a_task_uses_it(write):
    write("helper.py", "DB = None\nN = 0\nNUMBERS = (n for n in range(9))")
    source = """
        import sqlite3, helper
        helper.DB, helper.N = sqlite3.connect("data.db"), next(helper.NUMBERS) + 5
        print(see(lambda: helper.N))
        for use in (lambda: 1 if helper.DB else 0, lambda: next(helper.NUMBERS)):
            try:
                see(use)
            except mloop.JobFailed as error:
                print(error)
    """
    unaffected, database, numbers = script(source)
    assert unaffected == "5"
    assert "helper.DB cannot be sent" in database
    assert "helper.NUMBERS cannot be sent" in numbers


def test_a_refusal_names_the_object():
    guard = threading.Lock()
    with pytest.raises(mloop.Refused, match=r"guard, which \S*<lambda> uses"):
        mloop.Job(lambda key, value: [(key, guard.locked())]).run(mloop.items([0]))
    with pytest.raises(mloop.Refused, match=r"params\['guards'\]"):
        mloop.Job().run(mloop.items([0]), params={"n": 1, "guards": [guard]})


def test_logging_goes_where_the_driver_sends_it():
    source = """
        import logging
        logging.basicConfig(filename="log", filemode="w", level="INFO", format="%(name)s: %(message)s")
        logging.info("before")
        see(lambda: [logging.getLogger("job").log(level, "at %d", level) for level in (10, 20)])
        print(open("log").read(), end="")
    """
    assert script(source) == ["root: before", "job: at 20"]


def test_a_spawned_process_can_call_the_jobs_functions(write):
    write("helper.py", "N = 0")
    source = """
        import multiprocessing, helper
        from concurrent.futures import ProcessPoolExecutor
        helper.N = 3
        def shifted(n):
            return n + helper.N
        def spawn():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                return pool.submit(shifted, 1).result()
        print(see(spawn))
    """
    assert script(source) == ["4"]


@pytest.mark.parametrize("workers", [0, 2])
def test_variables_that_are_given_reach_only_the_tasks(monkeypatch, workers):
    monkeypatch.setenv("HERE", "1")
    job = mloop.Job(lambda *_: [(os.environ["HERE"], os.environ["GIVEN"])])
    assert list(job.run(mloop.items([0]), env=["HERE", "GIVEN=a=b"], workers=workers)) == [("1", "a=b")]
    assert "GIVEN" not in os.environ
    with pytest.raises(mloop.Refused, match="--env GIVEN names a variable that is not set"):
        job.run(mloop.items([0]), env=["GIVEN"], workers=workers)


@pytest.mark.parametrize("workers", [0, 2])
def test_files_that_tasks_write_beside_side_files_are_kept(write, workers):
    def mapper(index, item):
        with open("log", "a") as file:
            file.write(f"{item}\n")
        os.makedirs("plots", exist_ok=True)
        Path("plots", item).write_text(Path("side").read_text())
        Path("passing").touch()
        os.remove("passing")

    write("log", "earlier\n")
    side = write("far/side", "text")
    mloop.Job(mapper).run(mloop.items("abc"), files=[side], workers=workers, split_records=1)
    assert sorted(Path("log").read_text().split()) == ["a", "b", "c", "earlier"]
    assert {path.name: path.read_text() for path in Path("plots").iterdir()} == dict.fromkeys("abc", "text")
    assert sorted(os.listdir()) == ["far", "log", "plots"]


LOOP = """
import mloop, numpy as np

def mapper(key, value):
    table = mloop.task().params["table"]
    with open("/proc/self/maps") as maps:
        mapped = [line.split() for line in maps]
    at = table.ctypes.data
    [file] = [m[4:] for m in mapped if int(m[0].split("-")[0], 16) <= at < int(m[0].split("-")[1], 16)]
    yield float(table[-1]), " ".join(file)
    table[-1] = -1

def main(inputs, params):
    table, seen = np.ones(1 << 20), []
    for last in (1, 1, 1, 2):
        table[-1] = last
        seen += mloop.Job(mapper).run(mloop.items([0]), params={"table": table})
    assert [value for value, _ in seen] == [1, 1, 1, 2]
    assert len({file for _, file in seen[:3]}) <= int(params["workers"]) and seen[3][1] != seen[0][1]
    assert all("/" in file for _, file in seen)
"""


@pytest.mark.parametrize(
    ("engine", "workers"), [("local", 1), pytest.param("openmpi", 2, marks=pytest.mark.mpi)]
)
def test_a_large_array_is_sent_once_for_a_loop(request, write, engine, workers):
    request.getfixturevalue(f"on_{engine}")("run", write("loop.py", LOOP), "--param", f"workers={workers}")


def test_loading_a_workflow_says_that_it_is_one(write):
    with pytest.raises(mloop.Refused, match="flow.py is a workflow"):
        mloop.load(write("flow.py", "def main(inputs, params): pass"))


def test_what_the_program_sets_in_a_library_holds_for_that_job_only():
    source = """
        import string, pandas
        def set_up():
            string.digits = "01"
        set_up()
        pandas.set_option("display.precision", 2)
        print(see(lambda: (string.digits, pandas.get_option("display.precision")), workers=1))
        print(see(lambda: eval("__import__('string').digits"), workers=1))
    """
    assert script(source) == ["('01', 2)", "0123456789"]


def test_a_worker_never_finalizes_a_copy_of_what_the_driver_owns(write):
    write(
        "helper.py",
        """
        import os, tempfile
        class Folder:
            def __init__(self): self.path = tempfile.mkdtemp(dir=".")
            def __del__(self, remove=os.rmdir): remove(self.path)
        FOLDER = Folder()
        """,
    )
    source = """
        import gc, os, helper
        print([see(lambda: gc.collect() * 0 + os.path.isdir(helper.FOLDER.path), workers=1) for _ in "ab"])
        print(os.path.isdir(helper.FOLDER.path))
    """
    assert script(source) == ["[1, 1]", "True"]


def test_what_a_librarys_metaclass_has_made_stays_the_workers_own(write):
    write(
        "site-packages/orm.py",
        """
        class Table:
            pass
        class Mapped(type):
            def __init__(cls, *arguments):
                cls.table = Table()
        """,
    )
    write("models.py", "import orm\nclass Row(metaclass=orm.Mapped): most = 1\nTABLES = [Row.table]")
    source = """
        import models
        models.Row.most = 2
        print(see(lambda: (models.TABLES[0] is models.Row.table, models.Row.most)))
    """
    assert script(source, PYTHONPATH=os.path.abspath("site-packages")) == ["(True, 2)"]


def test_a_module_that_only_the_values_lead_to_has_its_state(write):
    write("helper.py", "N = 0\nclass Thing:\n    def size(self): return N")
    source = """
        import helper
        helper.N = 1
        make, measure = mloop.Job(lambda *_: [(0, helper.Thing())]), mloop.Job(lambda _, v: [(0, v.size())])
        print(list(measure.run(mloop.items([helper.Thing()]))))
        print(list(measure.run(mloop.Job().run(make.run(mloop.items([0]))))))
        print(list(measure.submit(make.submit(mloop.items([0])))))
    """
    assert script(source) == ["[(0, 1)]"] * 3
