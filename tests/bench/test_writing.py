"""The benchmark of jobs that write tables runs, and its contenders agree."""

import subprocess
import sys

from tests.support import ROOT


def test_every_peer_agrees_with_mloop():
    command = [sys.executable, "-m", "bench.writing", "--megabytes", "0.3", "--runs", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [row.split(" | ")[2] for row in done.stdout.splitlines()[2:]] == [
        "pyarrow",
        "dask, pattern",
        "dask, csv",
    ]
