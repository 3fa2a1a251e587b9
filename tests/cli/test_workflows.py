import json
import os
import signal
from pathlib import Path

import pytest

from tests.support import Mloop, parts

HALVE = """
import mloop
def mapper(key, value):
    half = int(value) // 2
    mloop.increment("left", half > 0)
    yield None, half
job = mloop.Job(mapper)
"""


@pytest.fixture
def run(tmp_path):
    for name in ("tmp", "cache"):
        (tmp_path / name).mkdir()
    return Mloop(env={"TMPDIR": str(tmp_path / "tmp"), "MLOOP_CACHE": str(tmp_path / "cache")})


def leftovers():
    return os.listdir("tmp") + os.listdir("cache/resume")


def test_chains(run, write):
    write("halve.py", HALVE)
    write("sum.py", "import mloop; job = mloop.Job(reducer=mloop.Sum)")
    write("in.txt", "64\n9\n")
    assert run("run", "halve.py", "in.txt", "--repeat", 2, "--then", "sum.py").stdout == "18\n"
    run("run", "halve.py", "in.txt", "--until-zero", "left", "-o", "out", "--summary", "run.json")
    assert b"".join(parts("out").values()) == b"0\n0\n"
    assert len(json.loads(Path("run.json").read_text())["jobs"]) == 7
    assert leftovers() == []
    capped = run("run", "halve.py", "in.txt", "--until-zero", "left", "--repeat", 6, "-o", "no", status=1)
    assert "'left' is still 1 after the 6 rounds" in capped.stderr
    misspelt = run("run", "halve.py", "in.txt", "--until-zero", "lfet", status=1)
    assert "never touched that counter (it has 'left')" in misspelt.stderr
    assert not os.path.exists("no")


def test_who_wins_between_run_job_and_command_line(run, write):
    write("latin.txt", b"\xe9")
    write("own.txt", "é")
    write(
        "flow.py",
        """
        import mloop
        def main(inputs, params):
            def count(job, **more):
                return len(job.run(inputs, **more).outcome.parts)
            assert count(mloop.Job(reducer=mloop.Count)) == 3
            assert count(mloop.Job(reducer=mloop.Count, reducers=2)) == 2
            assert count(mloop.Job(reducer=mloop.Count, reducers=2), reducers=4) == 4
            assert count(mloop.Job()) == 1
            mloop.Job().run("own.txt", "side")
            job = mloop.Job(lambda _, line: [(line, dict(mloop.task().params))], reducers=1)
            return job.run([*inputs, "own.txt"], params={"b": 3})
        """,
    )
    options = [
        "--reducers",
        3,
        "--encoding",
        "latin-1",
        "--separator",
        "|",
        "--param",
        "a=1",
        "--param",
        "b=2",
    ]
    run("run", "flow.py", "latin.txt", *options, "-o", "out")
    assert parts("out") == {"part-00000": 'é|{"a": "1", "b": 3}\n'.encode() * 2}
    assert parts("side") == {"part-00000": "0\té\n".encode()}


def test_a_workflow_is_refused_before_it_starts_and_fails_if_any_job_does(run, write):
    write("out/part-00000", "old"), write("out/_SUCCESS", "")
    write(
        "flow.py",
        """
        import mloop
        def main(inputs, params):
            open("started", "w").close()
            mloop.Job(lambda *_: 1 / 0).submit(mloop.items([1]))
            return mloop.Job().run(mloop.items([1]))
        """,
    )
    run("run", "flow.py", "-o", "out", status=2)
    run("run", "flow.py", "missing", status=2)
    assert not os.path.exists("started")
    assert "ZeroDivisionError" in run("run", "flow.py", "-o", "out", "--overwrite", status=1).stderr
    assert Path("out/part-00000").read_text() == "old"


HELPER = """
F = int(open(__file__.replace("helper.py", "factor")).read())
def double(n): return F * n
"""

LOOP = """
import os, signal, mloop, helper
from dataclasses import dataclass

STEP = {"a", "b", "c"}

@dataclass
class Number:
    n: int

def start(_, line):
    yield None, Number(int(line) + int(mloop.task().params["shift"]) + len(open("side").read()))

def grow(_, number):
    import lazy
    mloop.increment("rounds")
    yield None, Number(helper.double(number.n) + lazy.ZERO + int(os.environ["EXTRA"]) + len(STEP) - 3)

def finish(_, number):
    yield None, number.n

def main(inputs, params):
    state = mloop.Job(start).run(inputs, "first", overwrite=True)
    for round_ in range(6):
        state = mloop.Job(grow).run(state)
        assert state.counters["rounds"] == 1
    assert len([name for name in os.listdir("tmp") if "kept" in name]) <= 3 or os.path.exists("resumed")
    if os.path.exists("die"):
        os.kill(os.getpid(), int(open("die").read()))
    return mloop.Job(finish).run(state)
"""


@pytest.mark.parametrize(
    ("name", "old", "new", "printed", "reused"),
    [
        ("flow.py", "def start", "# Only a comment.\ndef start", 64, 7),
        ("flow.py", "None, number.n", "None, -number.n", -64, 7),
        ("flow.py", "range(6)", "range(2)", 4, 3),
        ("flow.py", '"c"}', '"c", "d"}', 127, 1),
        ("helper.py", "F * n", "(F + 1) * n", 729, 1),
        ("factor", "2", "3", 729, 1),
        ("extra", "0", "1", 127, 1),
        ("lazy.py", "0", "1 + 0", 127, 1),
        ("in.txt", "1", "2", 128, 0),
        ("side", "", "x", 128, 0),
        ("shift", "0", "1", 128, 0),
    ],
)
def test_resume_reuses_only_unchanged_steps(run, write, name, old, new, printed, reused):
    files = {"flow.py": LOOP, "helper.py": HELPER, "lazy.py": "ZERO = 0", "factor": "2", "extra": "0"}
    for path, content in {
        **files,
        "in.txt": "1",
        "side": "",
        "shift": "0",
        "die": str(int(signal.SIGKILL)),
    }.items():
        write(path, content)

    def command():
        run.env["EXTRA"] = Path("extra").read_text()
        return ["run", "flow.py", "in.txt", "--file", "side", "--param", "shift=" + Path("shift").read_text()]

    run(*command(), status=-signal.SIGKILL)
    os.rename("die", "resumed")
    write(name, Path(name).read_text().replace(old, new))
    assert run(*command(), "--resume", "--summary", "run.json").stdout == f"{printed}\n"
    assert sum(job["reused"] for job in json.loads(Path("run.json").read_text())["jobs"]) == reused
    assert leftovers() == []


def test_a_failed_chain_says_how_to_resume_and_a_fresh_run_reuses_nothing(run, write):
    write("halve.py", HALVE)
    write("last.py", "import mloop; job = mloop.Job(lambda _, n: [(None, n / 0)])")
    write("in.txt", "64")
    command = ["run", "halve.py", "in.txt", "--repeat", 2, "--then", "last.py"]
    assert "add --resume" in run(*command, status=1).stderr
    write("last.py", "import mloop; job = mloop.Job()")
    assert "reused" not in run(*command).stderr
    assert leftovers() == []


@pytest.mark.parametrize("start", ["run", "submit"])
def test_resume_keeps_each_rounds_variables(run, write, start):
    write(
        "flow.py",
        f"""
        import os, mloop
        def main(inputs, params):
            state, first = mloop.items([1]), None
            for factor in (2, 3, 5, 7):
                state = mloop.Job(lambda key, n: [(key, n * factor)]).{start}(state).wait()
                if os.path.exists("again"):
                    first = first or state
            assert first
            return mloop.Job().run([first, state])
        """,
    )
    run("run", "flow.py", status=1)
    write("again", "")
    assert run("run", "flow.py", "--resume").stdout == "0\t2\n0\t210\n"


def test_input_options_hold_however_the_path_is_spelled(run, write):
    write("in.csv", "a\n1\n")
    write("flow.py", "import mloop\ndef main(inputs, params): return mloop.Job().run('./' + inputs[0])")
    assert '{"a": "1"}' in run("run", "flow.py", "in.csv", "--input-format", "csv").stdout


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("mloop.Job().run(inputs, separator='|')", "0|a\n"),
        ("mloop.Job(writer=lambda _, file: file.write(open('side', 'rb').read())).run(inputs)", "beside"),
    ],
)
def test_the_last_result_is_written_as_its_job_would(run, write, job, expected):
    write("flow.py", f"import mloop\ndef main(inputs, params): return {job}")
    command = ("run", "flow.py", write("in", "a"), "--file", write("far/side", "beside"))
    command += ("--separator", ";") if "separator" in job else ()
    assert run(*command).stdout == expected
    run(*command, "-o", "out")
    assert parts("out") == {"part-00000": expected.encode()}


def test_a_summary_never_tells_of_an_earlier_run(run, write):
    write("flow.py", "import sys\ndef main(inputs, params): sys.exit(0)")
    write("job.py", "import mloop\njob = mloop.Job()")
    watching = ("--summary", "run.json", "--report", "run.html")
    for arguments, status in [(["job.py", "job.py"], 0), (["job.py", "missing"], 2), (["flow.py"], 1)]:
        run("run", *arguments, *watching, status=status)
        assert json.loads(Path("run.json").read_text())["succeeded"] == (status == 0)


def test_resume_sees_a_wrappers_arguments(run, write):
    flow = """
        import functools, os, mloop
        def scale(key, n, by):
            yield key, n * by
        def main(inputs, params):
            mapper = functools.update_wrapper(functools.partial(scale, by=%d), scale)
            result = mloop.Job(mapper).run(mloop.items([1]))
            assert os.path.exists("again")
            return result
    """
    run("run", write("flow.py", flow % 2), status=1)
    write("again", "")
    assert run("run", write("flow.py", flow % 3), "--resume").stdout == "0\t3\n"


USES = {
    "opened": 'open("opened").read()',
    "computed/name": 'open(os.path.join("computed", "name")).read()',
    "appears": 'os.path.exists("app" + "ears".lower())',
    "listed/new": 'os.listdir("listed")',
    "native": 'pyarrow.OSFile("native").read()',
    "printed": 'subprocess.check_output(["sh", "-c", "cat printed"])',
    "pattern": "patterns.PATTERN.pattern",
    "settings": 'parsed.PARSER["s"]["x"]',
    "site-packages/tiny.py": "tiny.f()",
    "VARIABLE": "reading.variable()",
    "PRECISION": "str(decimal.Decimal(1) / 3)",
    "SEED": "random.random()",
}
USING = """
import decimal, os, random, subprocess, pyarrow, mloop, parsed, patterns, reading, tiny

def main(inputs, params):
    def step(name, use):
        def mapper(*_):
            with open("runs", "a") as file:
                print(name, file=file)
            yield name, repr(use())
        # The later step uses nothing itself.
        results.append(mloop.Job().run(mloop.Job(mapper).run(mloop.items([0]))))
    results = []
    step("unseeded", lambda: 0 * random.random())
    for name, use in [%s]:
        decimal.getcontext().prec = int(os.environ["PRECISION"]) if name == "PRECISION" else 9
        random.seed(os.environ["SEED"] if name == "SEED" else 0)
        step(name, use)
    assert not os.path.exists("fail")
    return mloop.Job().run(results)
"""


@pytest.mark.parametrize("changed", [list(USES)[::2], list(USES)[1::2]])
def test_resume_runs_again_just_the_steps_that_used_what_has_changed(run, write, changed):
    def change(name, n):
        text = {"settings": f"[s]\nx={n}", "site-packages/tiny.py": f"def f(): return {n}"}.get(name, str(n))
        run.env.update({name: text}) if name.isupper() else write(name, text)

    write("flow.py", USING % ", ".join(f"({name!r}, lambda: {use})" for name, use in USES.items()))
    write(
        "patterns.py",
        "import re, threading\nPATTERN, LOCK = re.compile(open('pattern').read()), threading.Lock()",
    )
    write("parsed.py", "import configparser\nPARSER = configparser.ConfigParser()\nPARSER.read('settings')")
    write("reading.py", "import os\ndef variable(): return os.environ['variable'.upper()]")
    write("listed/old", "")
    run.env["PYTHONPATH"] = os.path.abspath("site-packages")
    for name in USES.keys() - {"appears", "listed/new"}:
        change(name, 1)
    write("fail", "")
    assert "AssertionError" in run("run", "flow.py", status=1).stderr
    os.remove("fail")
    os.remove("runs")
    for name in changed:
        change(name, 22)
    resumed = run("run", "flow.py", "--resume").stdout
    assert Path("runs").read_text().split() == changed
    assert resumed == run("run", "flow.py").stdout
