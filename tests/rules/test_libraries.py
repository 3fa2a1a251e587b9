"""Tasks see what the program changed inside libraries, and --resume sees the files that libraries open."""

import subprocess
import sys
import textwrap

import pytest

from tests.rules.test_tasks import script

LIBRARY = """
import threading
MODE, TABLE, PATHS = "slow", {}, []
def set_mode(mode):
    global MODE
    MODE = mode
def register(name):
    TABLE[name] = True
class Session:
    def __init__(self):
        self.lock, self.headers = threading.Lock(), {}
class Client:
    def __init__(self):
        self.session, self.timeout, self._retries = Session(), 1, 0
    def set_retries(self, number):
        self._retries = number
"""


def test_changes_by_calls_reach_tasks_and_do_not_stay(write):
    write("site-packages/tiny.py", LIBRARY)
    source = """
        import mimetypes, tiny, xml.etree.ElementTree as ET
        def look():
            element = ET.tostring(ET.Element("{urn:a}b"), "unicode")[:4]
            return tiny.MODE, tiny.TABLE, tiny.PATHS, mimetypes.guess_type("a.zzz")[0], element
        def change():
            tiny.set_mode("fast"), tiny.register("a"), tiny.PATHS.append("p")
            tiny.TABLE["b"] = 2
            mimetypes.add_type("a/z", ".zzz"), ET.register_namespace("n", "urn:a")
        print(see(look, workers=1))
        change()
        print(see(look, workers=1))
        print(see(lambda: vars(__import__("sys").modules["tiny"])["TABLE"], workers=1))
    """
    assert script(source, PYTHONPATH="site-packages") == [
        "('slow', {}, [], None, '<ns0')",
        "('fast', {'a': True, 'b': 2}, ['p'], 'a/z', '<n:b')",
        "{}",
    ]


def test_changes_inside_an_object_that_cannot_be_pickled(write):
    write("site-packages/tiny.py", LIBRARY)
    write("helper.py", "import sqlite3, tiny\nCLIENT, DB = tiny.Client(), sqlite3.connect('data.db')")
    source = """
        import sqlite3, helper
        def configure(client):
            client.timeout = 5
            client.session.headers["user"] = "ada"
            client.set_retries(3)
        def look():
            client, row = helper.CLIENT, helper.DB.execute("select 1 as n").fetchone()
            return client.timeout, client.session.headers, client._retries, row["n"]
        configure(helper.CLIENT)
        helper.DB.row_factory = sqlite3.Row
        print(see(look))
    """
    assert script(source, PYTHONPATH="site-packages") == ["(5, {'user': 'ada'}, 3, 1)"]


@pytest.mark.parametrize("connection", ["sqlite3.connect('data.db')", "duckdb.connect()"])
def test_rows_that_only_the_driver_has_fail_the_job(write, connection):
    module = connection.partition(".")[0]
    write(
        "helper.py", f"import {module}\nDB = {connection}\nDB.execute('create table if not exists t(n int)')"
    )
    source = """
        import helper
        count = lambda: helper.DB.execute("select count(*) from t").fetchone()[0]
        print(see(count, workers=1))
        helper.DB.execute("insert into t values (1)")
        try:
            print(see(count, workers=1))
        except mloop.JobFailed as error:
            print(error)
    """
    before, after = script(source)
    assert before == "0"
    assert "helper.DB cannot be sent" in after


def test_the_result_of_a_cached_function_without_arguments_travels(write):
    cached = "@functools.cache\ndef settings(): return {'n': 1}\n"
    write("helper.py", f"import functools\n{cached}")
    source = """
        import functools, sqlite3, helper
        class Config:
            def again(self):
                return config()
        config = functools.lru_cache(lambda: Config())
        database = functools.cache(lambda: sqlite3.connect(":memory:"))
        helper.settings()["n"], config().n, _ = 2, 3, database()
        print(see(lambda: (helper.settings(), config().again().n, database().total_changes)))
    """
    assert script(source) == ["({'n': 2}, 3, 0)"]


def test_a_modules_file_lock_and_temporary_folder(write):
    helper = """
        import threading
        LOG = open("log", "a")
        class Model:
            def __init__(self):
                self.lock, self.n = threading.Lock(), 1
            def __getstate__(self):
                return {"n": self.n}
        MODEL = Model()
    """
    write("helper.py", textwrap.dedent(helper)), write("passing/file", "")
    source = """
        import os, tempfile, helper
        helper.MODEL.n, tempfile.tempdir = 2, os.path.abspath("passing")
        see(lambda: helper.LOG.write("written"))
        print(open("log").read(), *see(lambda: (helper.MODEL.n, helper.MODEL.lock.locked())))
        print(see(lambda: os.path.basename(tempfile.gettempdir())))
    """
    assert script(source) == ["written 2 False", "passing"]


@pytest.mark.parametrize("files", [[], ["helper.py"]])
def test_a_workers_import_does_not_empty_a_file_that_the_driver_is_writing(write, files):
    set_up = "logging.basicConfig(filename='log', filemode='w', format='%(message)s')"
    write("helper.py", f"import logging\n{set_up}\nOUT = open('out', 'w')")
    source = """
        import logging, helper
        def say(word):
            logging.error(word), print(word, file=helper.OUT)
        say("before"), see(lambda: say("task"), files=FILES), say("after")
        helper.OUT.close()
        print(open("log").read().split(), open("out").read().split(), sep="\\n")
    """
    assert script(source.replace("FILES", repr(files))) == ["['before', 'task', 'after']"] * 2


def test_a_job_may_start_while_another_thread_imports_a_library():
    source = """
        import sys, threading, time
        from mloop.shipping import settings
        begun = threading.Event()
        def pause(event, arguments):
            if event == "import" and arguments[0].startswith("pandas.") and not begun.is_set():
                begun.set(), time.sleep(0.2)
        sys.addaudithook(pause)
        threading.Thread(target=__import__, args=["pandas"]).start()
        begun.wait()
        print("table options" in settings.changed())
    """
    assert script(source) == ["False"]


def test_an_assignment_in_an_earlier_cell_of_a_notebook(write):
    write("site-packages/tiny.py", LIBRARY)
    source = """
        import tiny
        get_ipython, _ih = None, ["", "tiny.MODE = 'fast'", "not Python"]
        exec(_ih[1])
        print(see(lambda: tiny.MODE))
    """
    assert script(source, PYTHONPATH="site-packages") == ["fast"]


WORKFLOW = """
import os, sys, mloop
def first(_, name):
    import {module} as library
    print("first runs", file=sys.stderr)
    yield None, {read}
def second(key, value):
    assert not os.path.exists("fail")
    yield key, value
def main(inputs, params):
    return mloop.Job(second).run(mloop.Job(first).run(inputs))
"""


@pytest.mark.parametrize(
    ("module", "read"),
    [
        ("pyarrow.csv", "library.read_csv('tables/' + name + '.c' + name[1:] + 'sv')['n'][0].as_py()"),
        ("duckdb", """library.sql(f"select n from 'tables/{name}.csv'").fetchall()[0][0]"""),
    ],
)
def test_resume_notices_a_file_that_native_code_opens_by_a_computed_name(write, module, read):
    write("flow.py", WORKFLOW.format(module=module, read=read))
    write("in", "a\n"), write("tables/a.csv", "n\n1\n")
    command = [sys.executable, "-m", "mloop", "run", "flow.py", "in", "-q", "--workers", "1", "--resume"]
    fail = write("fail", "")
    failed = [subprocess.run(command, capture_output=True, text=True) for _ in range(2)]
    assert ["first runs" in done.stderr for done in failed] == [True, False]
    fail.unlink()
    write("tables/a.csv", "n\n2\n")
    assert subprocess.check_output(command, text=True) == "2\n"
