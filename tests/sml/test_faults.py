"""Exceptions, crashes and misuse of the API."""

import json
import os
import random
import subprocess
import time
from pathlib import Path

import pytest

from mloop.base.errors import JobFailed, Refused
from mloop.languages.sml import frames
from mloop.languages.sml.build import build
from tests.sml.fixtures import JOBS

pytestmark = pytest.mark.sml

DATA = b"a 1\nbad 2\nbad 3\nc 4\n"


@pytest.mark.parametrize(
    ("function", "place"),
    [
        ("map", r"in\.txt, byte 4"),
        ("combine", "key 'bad'"),
        ("partition", "key 'bad'"),
        ("reduce", "key 'bad'"),
        ("write", "key 'bad'"),
    ],
)
def test_an_exception_names_itself_and_its_record(run_sml, function, place):
    params = {"fail": function, "combine": 1, "write": 1}
    with pytest.raises(JobFailed, match=rf"{place}: mloop_{function} raised Fail: no good \(.*shuffle\.sml"):
        run_sml("shuffle.sml", DATA, params, "out", reducers=2)
    assert not Path("out").exists()


def test_a_users_own_exception(run_sml, sml_compiler):
    line = ":17" if sml_compiler == "polyml" else ""
    with pytest.raises(JobFailed, match=rf"mloop_map raised Custom \(.*shuffle\.sml{line}\) on 'bad 2'"):
        run_sml("shuffle.sml", DATA, {"fail": "map", "how": "custom"})


def test_an_exception_at_the_top_level_refuses_the_job(run_sml):
    with pytest.raises(Refused, match="a top-level declaration raised Fail: no good"):
        run_sml("shuffle.sml", DATA, {"fail": "top"})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"combine": 1, "rename": "!"}, "key 'bad'.*must keep its key, but this one emitted \"bad!\""),
        ({"partition": "2"}, "mloop_partition .* returned 2, not 0 to 1"),
        ({"partition": "-1"}, "mloop_partition .* returned ~1, not 0 to 1"),
        ({"reduce": "early"}, "getInputValue has no value until ReduceContext.nextValue"),
        ({"map": "values"}, "only mloop_reduce and mloop_combine have values"),
    ],
)
def test_misuse_is_explained(run_sml, params, message):
    with pytest.raises(JobFailed, match=message):
        run_sml("shuffle.sml", DATA, params, reducers=2)


@pytest.mark.parametrize(
    ("function", "how", "message"),
    [
        ("map", "segv", r"byte 4: .* killed by SIGSEGV"),
        ("map", "exit", r"byte 4: .* exited with status 0"),
        ("reduce", "segv", r"key 'bad': .* killed by SIGSEGV"),
    ],
)
def test_a_crash_names_its_record(run_sml, function, how, message):
    with pytest.raises(JobFailed, match=message):
        run_sml("shuffle.sml", DATA, {"fail": function, "how": how})


@pytest.mark.parametrize("how", ["raise", "segv"])
def test_skipped_records_contribute_nothing(run_sml, how):
    params = {"fail": "map", "how": how}
    result = run_sml("shuffle.sml", DATA, params, "out", skip_bad_records=2)
    assert list(result) == [(b"a", b"1"), (b"c", b"4")]
    assert result.counters["mapped"] == 2
    saved = [
        json.loads(line) for path in Path("out/_skipped").iterdir() for line in path.read_text().splitlines()
    ]
    assert [entry["record"] for entry in saved] == ["bad 2", "bad 3"]
    with pytest.raises(JobFailed, match="more bad records than the 1"):
        run_sml("shuffle.sml", DATA, params, skip_bad_records=1)


@pytest.mark.parametrize(("function", "skip"), [("map", 0), ("map", 5), ("partition", 0), ("reduce", 0)])
def test_a_chance_kill_loses_nothing(run_sml, tmp_path, function, skip):
    params = {"fail": function, "how": "kill once", "marker": str(tmp_path / "killed")}
    result = run_sml("shuffle.sml", DATA, params, skip_bad_records=skip, reducers=2, workers=1)
    assert (tmp_path / "killed").exists()
    assert list(result) == [(b"a", b"1"), (b"bad", b"2"), (b"bad", b"3"), (b"c", b"4")]
    assert result.counters == {"mapped": 4}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_busy_program_dies_with_its_host(on_local, sml_compiler, write, tmp_path):
    marker = tmp_path / "pid"
    params = ["--param", "fail=map", "--param", "how=spin", "--param", f"marker={marker}"]
    arguments = [JOBS / "shuffle.sml", write("in.txt", DATA), "--workers", 0, "--sml-compiler", sml_compiler]
    with on_local.start("run", *arguments, *params) as client:
        wait_until(lambda: marker.exists() and marker.read_text())
        pid = int(marker.read_text())
        assert is_running(pid)
        client.kill()
    wait_until(lambda: not is_running(pid))


def test_the_binding_refuses_damaged_frames(sml_compiler, write):
    executable = build(str(JOBS / "shuffle.sml"), sml_compiler).executable
    # The job's first act is to ask for a parameter, and this is the answer.
    sound = b"".join(frames.encode("result", [b"some value"]))

    def complaint(data):
        with (
            write("requests", data).open() as requests,
            write("marks", bytes(8)).open("r+") as marks,
            open(os.devnull, "w") as replies,
        ):
            descriptors = [file.fileno() for file in (requests, replies, marks)]
            link = {"MLOOP_SML_LINK": " ".join(map(str, descriptors))}
            return subprocess.run([executable], env=link, pass_fds=descriptors, capture_output=True).stderr

    assert complaint(sound) == b""
    rng = random.Random(3)
    for position in range(len(sound)):
        damaged = bytearray(sound)
        damaged[position] ^= rng.randrange(1, 256)
        assert complaint(bytes(damaged)) == b"mloop: a frame from the host is damaged\n"
