"""Every command that runs jobs can back up a slow task."""

import subprocess
import sys

import pytest

from tests.support import output_lines

MRJOB = """
import time
from mloop.mrjob import MRJob, RawValueProtocol, jobconf_from_env

class Copy(MRJob):
    OUTPUT_PROTOCOL = RawValueProtocol

    def mapper(self, _, line):
        if jobconf_from_env("mapreduce.task.attempt.id").endswith("_000001_0"):
            time.sleep(3600)
        yield None, line

if __name__ == "__main__":
    Copy.run()
"""
STALLS = "sh -c 'case $mapreduce_task_attempt_id in *_m_000001_0) sleep 3600;; esac; cat'"


@pytest.mark.parametrize(
    "command",
    [
        ["streaming", "-input", "in", "-output", "out", "-mapper", STALLS, "--workers", "2"],
        ["mrjob", "job.py", "in", "-o", "out", "-r", "local", "--num-cores", "2"],
    ],
    ids=["streaming", "mrjob"],
)
def test_a_task_that_stalls_is_backed_up(write, command):
    write("job.py", MRJOB.encode())
    for letter in "abcd":
        write(f"in/{letter}", f"{letter}\n")
    subprocess.run([sys.executable, "-m", "mloop", *command, "--backup-tasks"], check=True, timeout=60)
    assert sorted(line.strip() for line in output_lines("out")) == list("abcd")
