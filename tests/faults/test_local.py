"""Processes that die, stall or are interrupted, on the local engine."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import mloop
from tests.support import EXAMPLES, Mloop, output_lines, parts


def wait_for(condition):
    deadline = time.time() + 60
    while not condition():
        assert time.time() < deadline
        time.sleep(0.01)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def outcomes(result):
    return Counter(attempt.outcome for attempt in result.outcome.history.attempts)


@pytest.mark.parametrize("fault", ["SIGKILL", "SIGSEGV", "exit", "memory"])
def test_a_crash_is_retried_and_only_lost_work_is_redone(fault):
    def mapper(index, item):
        mloop.increment("items")
        yield "sum", item
        if item == 2 and mloop.task().attempt < 2:
            if fault == "memory":
                bytearray(1 << 60)
            os._exit(0) if fault == "exit" else os.kill(os.getpid(), getattr(signal, fault))

    result = mloop.Job(mapper, mloop.Sum).run(mloop.items(range(4)))
    assert (list(result), result.counters) == ([("sum", 6)], {"items": 4})
    assert outcomes(result) == {"succeeded": 5, "crashed": 2}


@pytest.mark.parametrize("leaves_the_group", [False, True])
def test_a_crash_is_noticed_although_the_worker_has_forked(leaves_the_group):
    def mapper(index, item):
        if mloop.task().attempt == 0:
            if (child := os.fork()) == 0:
                time.sleep(600)
                os._exit(0)
            if leaves_the_group:
                os.setpgid(child, child)
            Path("child").write_text(str(child))
            os.kill(os.getpid(), signal.SIGKILL)
        yield item, 1

    assert list(mloop.Job(mapper).run(mloop.items(["a"]))) == [("a", 1)]
    child = int(Path("child").read_text())
    if leaves_the_group:
        os.kill(child, signal.SIGKILL)
    wait_for(lambda: has_ended(child))


def test_workers_end_with_a_driver_that_has_forked(write):
    write(
        "driver.py",
        """
        import os, signal, time, mloop
        [(worker, _)] = mloop.Job(lambda *_: [(os.getpid(), 0)]).run(mloop.items([0]))
        if (child := os.fork()) == 0:
            time.sleep(600)
            os._exit(0)
        with open("pids", "w") as file:
            print(worker, child, file=file)
        os.kill(os.getpid(), signal.SIGKILL)
        """,
    )
    subprocess.run([sys.executable, "driver.py"], env=os.environ | {"TMPDIR": os.getcwd()})
    worker, child = map(int, Path("pids").read_text().split())
    try:
        wait_for(lambda: has_ended(worker))
    finally:
        os.kill(child, signal.SIGKILL)


def test_retries_are_limited():
    job = mloop.Job(lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(mloop.JobFailed, match=r"(?s)killed by SIGKILL.*Gave up after 2 attempts"):
        job.run(mloop.items([0]), "out", attempts=2)
    assert os.listdir() == []


def test_an_exception_is_retried_only_on_request():
    job = mloop.Job(lambda *_: [(1 / mloop.task().attempt, None)])
    with pytest.raises(mloop.JobFailed, match="ZeroDivisionError"):
        job.run(mloop.items([0]))
    assert list(job.run(mloop.items([0]), attempts=2)) == [(1.0, None)]


@pytest.mark.parametrize("stalls_in", ["call", "close"])
def test_a_straggler_is_backed_up_and_the_first_to_finish_wins(stalls_in):
    class Mapper:
        def __call__(self, index, item):
            mloop.increment("items")
            yield item, mloop.task().attempt
            # Long enough for the task to report that it has read all its input.
            time.sleep(0.15)
            self.stall("call")

        def close(self):
            self.stall("close")

        def stall(self, where):
            if (where, mloop.task().partition, mloop.task().attempt) == (stalls_in, 1, 0):
                time.sleep(3600)

    result = mloop.Job(Mapper).run(mloop.items(range(4)), "out", workers=2, backup_tasks=True)
    assert output_lines("out") == ["0\t0", "1\t1", "2\t0", "3\t0"]
    assert (result.counters, outcomes(result)) == ({"items": 4}, {"succeeded": 4, "stopped": 1})


STUCK = """
import re, subprocess, mloop
def mapper(_, line):
    yield line, 1
    subprocess.Popen(["sleep", "600"])
    open("running", "w").close()
    re.match("(a+)+b", "a" * 99)
job = mloop.Job(mapper)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_client_leaves_no_process_no_output_and_no_scratch(write, tmp_path, number):
    write("job.py", STUCK)
    write("data/out/part-00000", "old"), write("data/out/_SUCCESS", "")
    (tmp_path / "tmp").mkdir()
    run = Mloop(env={"TMPDIR": str(tmp_path / "tmp")})
    with run.start("run", "job.py", "job.py", "-o", "data/out", "--overwrite") as client:
        wait_for(lambda: os.path.exists("running"))
        children = psutil.Process(client.pid).children(recursive=True)
        assert len(children) >= 2
        for _ in range(20):  # As from a key that is held down.
            client.send_signal(number)
            time.sleep(0.003)
        assert "Traceback" not in client.stderr.read()
        assert client.wait() in (-number, 128 + number)
    wait_for(lambda: all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children))
    if number == signal.SIGKILL:
        assert all(os.stat(f"tmp/{name}").st_mode & 0o077 == 0 for name in os.listdir("tmp"))
        run("run", EXAMPLES / "wordcount.py", "job.py")
    assert (os.listdir("tmp"), os.listdir("data")) == ([], ["out"])
    assert sorted(os.listdir("data/out")) == ["_SUCCESS", "part-00000"]
    assert Path("data/out/part-00000").read_text() == "old"


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_runs_into_one_output_one_wins_whole(on_local, write, overwrite):
    write(
        "job.py",
        """
        import os, time, mloop
        def mapper(_, line):
            name = mloop.task().params["name"]
            open(name, "w").close()
            while not (os.path.exists("a") and os.path.exists("b")):
                time.sleep(0.001)
            return [(n, name) for n in range(99)]
        job = mloop.Job(mapper, reducers=4)
        """,
    )
    write("in.txt", "x")
    more = ["-o", "out", *["--overwrite"] * overwrite]
    runs = {
        name: on_local.start("run", "job.py", "in.txt", "--param", f"name={name}", *more) for name in "ab"
    }
    winners = [name for name, process in runs.items() if process.communicate() and process.returncode == 0]
    (name,) = {line[-1] for line in output_lines("out")}
    assert len(output_lines("out")) == 99
    assert name in winners if overwrite else winners == [name]
    assert sorted(os.listdir()) == ["a", "b", "in.txt", "job.py", "out"]


def test_an_input_that_changes_is_detected(write):
    path = write("in.txt", "one\n")
    with pytest.raises(mloop.JobFailed, match="input in.txt changed while the job ran"):
        mloop.Job(lambda *_: path.write_text("two\n") and None).run("in.txt", "out")
    assert os.listdir() == ["in.txt"]


def test_a_corrupt_shuffle_file_is_detected():
    def mapper(index, item):
        for path in Path(mloop.task().scratch).glob("map-0-*"):
            if index:
                path.write_bytes(path.read_bytes().replace(b"needle", b"noodle"))
        yield "needle", 1

    with pytest.raises(mloop.JobFailed, match="map output for partition 0 is corrupt"):
        mloop.Job(mapper, mloop.Sum).run(mloop.items("ab"), workers=1)


@pytest.mark.unshare
@pytest.mark.parametrize("full", ["scratch", "output"])
def test_a_full_disk_names_the_folder_and_the_way_out(on_local, write, tmp_path, full):
    write(
        "job.py",
        """
        import mloop, os
        job = mloop.Job(lambda *_: [(n, os.urandom(999)) for n in range(999)], reducers=1)
        """,
    )
    small = tmp_path / "small"
    small.mkdir()
    mounted = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=256k tmpfs small && "$@"; s=$?; ls -A small; exit $s',
        "sh",
    ]
    run = Mloop(launcher=mounted, env={"TMPDIR": str(small)} if full == "scratch" else {})
    done = run("run", "job.py", "job.py", "-o", "small/out" if full == "output" else "out", status=1)
    assert f"no space is left for {small}" in done.stderr
    assert "TMPDIR" in done.stderr
    assert done.stdout == ""
    assert not os.path.exists("out")


def test_skipped_records_leave_no_trace_in_a_mappers_state(write):
    class Totals:
        total = 0

        def __call__(self, offset, line):
            self.total += 1000
            self.total += int(line) - 1000

        def close(self):
            yield "total", self.total

    lines = ["bad" if n % 1000 == 7 else str(n) for n in range(30_000)]
    write("in.txt", "\n".join(lines))
    job = mloop.Job(Totals, mloop.Sum)
    assert list(job.run("in.txt", skip_bad_records=30)) == [
        ("total", sum(int(n) for n in lines if n != "bad"))
    ]
    for split_size in ("1M", "10K"):
        with pytest.raises(mloop.JobFailed, match="more bad records than the 29"):
            job.run("in.txt", "out", skip_bad_records=29, split_size=split_size)
    assert os.listdir() == ["in.txt"]


def test_a_batch_mappers_bad_records_are_found_by_halving(write):
    write("in.txt", "\n".join("bad" if n in (3, 700) else "1" for n in range(1000)))
    job = mloop.Job(mloop.batch(lambda batch: (None, batch["line"].cast("int64"))), mloop.Sum)
    job.run("in.txt", skip_bad_records=2).save("out")
    assert parts("out") == {"part-00000": b"998\n"}
    skipped = map(json.loads, Path("out/_skipped/records.jsonl").read_text().splitlines())
    assert [entry["place"] for entry in skipped] == ["in.txt, byte 6", "in.txt, byte 1402"]


@pytest.mark.slow
def test_200_kills_at_random_moments_change_no_result(write):
    rng = random.Random(8)
    words = [f"w{int(rng.paretovariate(0.4))}" for _ in range(60_000)]
    write("in.txt", "\n".join(words))

    def mapper(offset, word):
        mloop.increment("words")
        yield word, [offset]

    job = mloop.Job(mapper, lambda word, lists: [(word, [n for some in lists for n in some])], reducers=5)
    options = {"workers": 2, "attempts": 500, "split_size": "20K", "memory": "256K"}
    job.run("in.txt", "expected", **options)
    finished = threading.Event()

    def kill():
        while not finished.wait(rng.uniform(0, 0.25)):
            # The fork server is among them.
            family = psutil.Process().children(recursive=True)
            workers = [c for c in family if "mloop.engines.local" in " ".join(command(c))]
            if workers:
                with suppress(psutil.NoSuchProcess):
                    rng.choice(workers).send_signal(rng.choice([signal.SIGKILL, signal.SIGABRT]))

    def command(process):
        try:
            return process.cmdline()
        except psutil.Error:
            return []

    killer = threading.Thread(target=kill)
    killer.start()
    crashes = 0
    try:
        while crashes < 200:
            result = job.run("in.txt", "out", overwrite=True, **options)
            assert parts("out") == parts("expected")
            assert result.counters == {"words": len(words)}
            crashes += outcomes(result)["crashed"]
    finally:
        finished.set()
        killer.join()
