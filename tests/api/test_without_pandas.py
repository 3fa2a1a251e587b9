import subprocess
import sys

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


def test_workers_import_pandas_only_for_a_job_that_does():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert done.stdout == "[(True, False)]\n[(True, 2)]\n", done.stderr


def test_reading_a_small_result_does_not_import_pandas(write):
    write("in.txt", "a\nb\n")
    script = (
        "import sys, mloop\n"
        "job = mloop.Job(lambda at, line: [(line, (at, 0.5, b'', True))], reducers=1)\n"
        "print(list(job.run('in.txt')), sys.modules.keys() & {'pandas'})"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.stdout == "[('a', (0, 0.5, b'', True)), ('b', (2, 0.5, b'', True))] set()\n", done.stderr


def test_the_driver_of_a_plain_job_does_not_import_arrows_compute_functions(write):
    write("in.txt", "a\nb\n")
    script = (
        "import sys, mloop\n"
        "mloop.Job(lambda at, line: [(line, 1)], mloop.Sum).run('in.txt', 'out')\n"
        "print(sys.modules.keys() & {'pyarrow', 'pyarrow.compute'})"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.stdout == "{'pyarrow'}\n", done.stderr
