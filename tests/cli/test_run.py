import gzip
import json
import os
import pty
import re
import subprocess

import pytest

from tests.support import EXAMPLES, parts

WORDCOUNT = EXAMPLES / "wordcount.py"


def test_records_go_to_stdout_and_all_else_to_stderr(on_local, write):
    write(
        "job.py",
        """
        import os, mloop
        print("loading")
        def mapper(_, line):
            print("mapping")
            os.system("echo child")
            mloop.increment("seen")
            yield line, 1
        job = mloop.Job(mapper, mloop.Count)
        """,
    )
    done = on_local("run", "job.py", "-", "--summary", "run.json", input="b\na\nb\n")
    assert done.stdout == "a\t1\nb\t2\n"
    assert all(word in done.stderr for word in ["loading", "mapping", "child", "job finished in"])
    assert re.search(r"counter seen +3", done.stderr)
    with open("run.json") as file:
        assert json.load(file)["counters"] == {"seen": 3}


def test_quiet_and_options_between_inputs(on_local, write):
    write("a.txt", "x")
    write("b.gz", gzip.compress(b"x y"))
    done = on_local("run", WORDCOUNT, "a.txt", "-q", "b.gz")
    assert (done.stdout, done.stderr) == ("x\t2\ny\t1\n", "")


def test_both_word_counts_agree_and_read_a_pipe(on_local, write):
    write("in.txt", "  a b\u2003c \n\n\tb é\n")
    command = " ".join(on_local.argv("run", EXAMPLES / "wordcount_batch.py", "<(cat in.txt)"))
    piped = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=True)
    assert piped.stdout == on_local("run", WORDCOUNT, "in.txt").stdout == "a\t1\nb\t2\nc\t1\né\t1\n"


def test_head_ends_quietly(on_local, write):
    write("in.txt", "\n".join(map(str, range(200_000))))
    with on_local.start("run", WORDCOUNT, "in.txt") as process:
        assert process.stdout.readline() == "0\t1\n"
        process.stdout.close()
        assert process.wait() == 0
        assert all("%" in progress for progress in process.stderr.read().splitlines())


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("x = 1", [], "job.py defines no job"),
        ("job = print", [], "defines job as a builtin_function_or_method"),
        ("def mapper(:", [], r'(?s)cannot load job.py:.*job.py", line 1.*SyntaxError'),
        ("import missing_module", [], "No module named 'missing_module'"),
        ("def main(): ...", [], r"must take \(inputs, params\)"),
        ("import mloop; job = mloop.Job()", ["--param", "x"], "must be NAME=VALUE"),
        ("import mloop; job = mloop.Job()", ["--workers", "many"], "--workers cannot be 'many'"),
        ("import mloop; job = mloop.Job()", ["--summary", "no/such.json"], "cannot write --summary"),
        ("import mloop; job = mloop.Job()", ["--summary", "job.py"], "would replace a file that no run"),
        ("import mloop; job = mloop.Job()", ["--report", "job.py"], "would replace a file that no run"),
        ("import mloop; job = mloop.Job()", ["--then", "absent.py"], "job absent.py does not exist"),
        ("import mloop; job = mloop.Job()", ["--compress", "rar"], "no codec 'rar'"),
    ],
)
def test_refusals_exit_with_2(on_local, write, source, arguments, message):
    write("job.py", source)
    assert re.search(message, on_local("run", "job.py", "job.py", "-o", "out", *arguments, status=2).stderr)
    assert os.listdir() == ["job.py"]


def test_a_job_imports_its_siblings_and_may_be_named_like_a_standard_module(on_local, write):
    write("jobs/helper.py", "def shout(text): return text.upper()")
    write(
        "jobs/random.py",
        "import mloop, helper\njob = mloop.Job(lambda _, line: [(helper.shout(line), None)])",
    )
    assert on_local("run", "jobs/random.py", "-", input="hi").stdout == "HI\n"


def test_no_workers_stops_at_a_breakpoint(on_local, write):
    write("in.txt", "the line")
    write(
        "job.py",
        "import mloop\ndef mapper(_, line):\n    breakpoint()\n    yield 1, 2\njob = mloop.Job(mapper)",
    )
    done = on_local("run", "job.py", "in.txt", "--workers", 0, input="p line.upper()\nc\n")
    assert "'THE LINE'" in done.stderr
    assert done.stdout == "1\t2\n"


def test_the_order_of_a_set_is_the_same_with_any_workers(on_local, write):
    write("job.py", "import mloop\njob = mloop.Job(lambda _, line: [(None, list(set(line)))])")
    for workers in (0, 1, 2):
        on_local("run", "job.py", "job.py", "--workers", workers, "-o", workers)
    assert parts("0") == parts("1") == parts("2")


SLOW = """
import time, mloop
def mapper(_, line):
    mloop.task().set_status("[red]at \\x1b[2J" + line)
    time.sleep(0.2)
job = mloop.Job(mapper)
"""


def test_progress_is_plain_lines_in_a_log(on_local, write):
    write("job.py", SLOW)
    log = on_local("run", "job.py", "-", "--split-records", 1, "--workers", 1, input="x\n" * 12).stderr
    assert re.search(r"mloop: job: map \d+%, \d+ B of 24 B", log)
    assert "\x1b" not in log


def test_progress_is_a_bar_on_a_terminal(on_local, write):
    write("job.py", SLOW)
    write("in.txt", "x\n" * 12)
    ours, theirs = pty.openpty()
    on_local = type(on_local)(env={"TERM": "xterm", "COLUMNS": "150"})
    with on_local.start("run", "job.py", "in.txt", "--split-records", 1, "--workers", 1, stderr=theirs):
        os.close(theirs)
        screen = b""
        while b"wrote" not in screen:
            screen += os.read(ours, 4096)
    os.close(ours)
    assert re.search(r"job map .*━.*\d+%.* of 24 B .*B/s  0:00:0\d left  \[red\]at \\x1b", screen.decode())


def test_a_summary_and_a_report_replace_earlier_ones(on_local):
    for line in ("first", "second run"):
        on_local("run", WORDCOUNT, "-", "--summary", "run.json", "--report", "run.html", input=line)
    with open("run.json") as file:
        assert json.load(file)["statistics"]["output_records"] == 2
