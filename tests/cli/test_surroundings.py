"""The command in a process that lacks a standard stream or a working directory."""

import subprocess
import sys

import pytest

JOB = "import mloop\njob = mloop.Job(lambda _, line: print(line) or [(line, 1)], mloop.Sum)\n"
WORKFLOW = JOB.replace("job =", "count =") + "def main(inputs, params):\n    return count.run(inputs)\n"


def shell(script, program, folder):
    (folder / "job.py").write_text(program)
    (folder / "in.txt").write_text("a\nb\na\n")
    run = [sys.executable, "-m", "mloop", "run", folder / "job.py", folder / "in.txt"]
    return subprocess.run(["sh", "-c", script, "sh", *run], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("closed", ["2>&-", ">&-", "<&- >&- 2>&-"])
def test_output_is_written_with_streams_closed(closed, tmp_path):
    assert shell(f'"$@" -o out {closed}', JOB, tmp_path).returncode == 0
    assert (tmp_path / "out/part-00000").read_text() == "a\t2\nb\t1\n"


def test_records_are_not_printed_into_nothing(tmp_path):
    done = shell('"$@" >&-', JOB, tmp_path)
    assert done.returncode == 2
    assert "standard output is closed" in done.stderr


@pytest.mark.parametrize("program", [JOB, WORKFLOW], ids=["job", "workflow"])
def test_a_removed_working_directory_is_named(program, tmp_path):
    done = shell('mkdir gone; cd gone; rmdir ../gone; "$@"', program, tmp_path)
    assert done.returncode == 2
    assert "the working directory has been removed" in done.stderr


def test_a_closed_standard_input_is_no_input(tmp_path):
    done = shell('"$@" - <&-', JOB, tmp_path)
    assert done.returncode == 2
    assert "standard input is closed" in done.stderr
