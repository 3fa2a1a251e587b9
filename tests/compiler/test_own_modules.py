"""A script may stand beside a file that has the name of a module which the compiler knows."""

import subprocess
import sys

SCRIPT = """
import mloop, statistics

def mapper(_, n):
    yield n, statistics.mean([n, 0]) if n else "plain"

result = mloop.Job(mapper).run(mloop.items([0, 2]), workers=1, split_records=2)
print(list(result), result.outcome.history.statistics["mapper_compiled_calls"] > 0)
"""


def test_a_users_own_modules_are_not_taken_for_pythons(write, monkeypatch):
    monkeypatch.setenv("MLOOP_COMPILE", "always")
    write("statistics.py", "def mean(numbers):\n    return 42\n")
    for name in ("calendar", "csv", "unicodedata", "zoneinfo"):
        write(f"{name}.py", "")
    printed = subprocess.check_output([sys.executable, write("job.py", SCRIPT)], text=True)
    assert printed == "[(0, 'plain'), (2, 42)] True\n"
