"""The benchmark's own checks: that it runs, notices wrong output and judges targets rightly."""

import json
import sys
from dataclasses import replace

import pytest

from bench import ROOT, BenchError, agreement, cli, model, outputs, report, tools
from bench.measure import measure
from bench.programs import DuckDb, Script, count_lines
from bench.results import Measurement, Results, Run
from bench.suites import SUITES
from bench.targets import faster, faster_on_average
from bench.workloads import PLAIN_JOBS, PLANS, WORKLOADS

TINY = ["--size", "0.0001"]
OURS, JAVA, DASK = (Run("wordcount", 400_000_000, name) for name in ("python", "java", "dask"))


def results_of(rows):
    return Results(1.0, measurements=rows)


def bench(folder, *arguments):
    status = cli.main([*TINY, "-o", str(folder), *arguments])
    return status, Results.load(folder / "results.json")


def test_partial_runs_add_up_to_one_table_with_charts(tmp_path):
    choice = ["--suite", "local", "--workload", "sort"]
    assert bench(tmp_path, *choice, "--contender", "python")[0] == 0
    status, results = bench(tmp_path, *choice, "--contender", "duckdb")
    ours, theirs = results.measurements.values()
    assert status == 0
    assert ours.digest == theirs.digest
    assert ours.digest.startswith("1000 lines")
    assert ours.shuffled_bytes > 0
    assert "MLoop python" in (tmp_path / "results.md").read_text()
    assert (tmp_path / "times.png").read_bytes().startswith(b"\x89PNG")


def test_contenders_take_turns_and_the_median_counts(tmp_path, capsys):
    choice = ["--suite", "local", "--workload", "sort", "--contender", "python", "duckdb"]
    _, results = bench(tmp_path, *choice, "--runs", "3")
    said = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Sort")]
    assert ["duckdb" in line for line in said] == [False, True] * 3
    for row in results.measurements.values():
        assert len(row.times) == 3
        assert row.seconds == sorted(row.times)[1]


def test_every_plain_job_is_listed_and_has_both_twins():
    for pattern in ("jobs/plain/*.py", "baselines/duckdb/plain/*.sql", "baselines/mrjob/plain/*.py"):
        assert {path.stem for path in (ROOT / "bench").glob(pattern)} == set(PLAIN_JOBS)


@pytest.mark.parametrize(
    ("choice", "runs"),
    [
        pytest.param(
            "--suite plain --contender python duckdb", 2 * len(PLAIN_JOBS), marks=pytest.mark.dictionary
        ),
        ("--workload monthly_sales --contender no-compile mloop-mrjob", 2),
        pytest.param(
            "--suite tables --contender python batch pyarrow duckdb* dask*", 17, marks=pytest.mark.dictionary
        ),
        ("--suite workflows --contender python duckdb", 8),
        ("--suite thesis --workload sum queens --contender duckdb", 2),
    ],
)
def test_compiled_jobs_agree_with_their_peers(tmp_path, monkeypatch, choice, runs):
    monkeypatch.setenv("MLOOP_COMPILE", "always")
    status, results = bench(tmp_path, *choice.split())
    assert (status, len(results.measurements)) == (0, runs)


def test_a_wrong_twin_fails_the_benchmark(tmp_path, monkeypatch, capsys):
    twin = DuckDb("plain/max_temperature")
    (tmp_path / "wrong.sql").write_text(twin.sources[0].read_text().replace("max(", "min("))
    twin.sources = [tmp_path / "wrong.sql"]
    monkeypatch.setitem(WORKLOADS["max_temperature"].programs, "duckdb", twin)
    choice = ["--suite", "plain", "--workload", "max_temperature", "--contender", "python", "duckdb"]
    assert bench(tmp_path, *choice)[0] == 1
    assert "differs from that of python" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("theirs", "agrees"),
    [
        ([["a", "3.13", "7"]], True),
        ([["a", "3.14", "7"]], False),
        ([["a", "3.12", "8"]], False),
        ([["a", "3.12"]], False),
        ([["a", "3.12", "7"], ["b", "1.0", "1"]], False),
        ([], False),
    ],
)
def test_only_a_float_may_differ_and_only_in_its_last_place(theirs, agrees):
    assert (agreement.difference([["a", "3.12", "7"]], theirs) is None) == agrees


def test_a_target_over_several_jobs_takes_the_geometric_mean():
    runs = [Run(job, 9, "python") for job in ("keywords", "bigrams")]
    rows = {run: Measurement([seconds]) for run, seconds in zip(runs, (1, 2), strict=True)}
    rows |= {run._replace(contender="release"): Measurement([s]) for run, s in zip(runs, (8, 5), strict=True)}
    assert faster_on_average(runs, 4, "release", "").judge(results_of(rows)) == ("4.47x", True)
    assert faster_on_average(runs, 5, "release", "").judge(results_of(rows)) == ("4.47x", False)


def test_cpu_time_covers_processes_that_outlive_the_command(tmp_path):
    spin = "import os, time\nif not os.fork():\n    while time.process_time() < 0.5: pass"
    assert measure([sys.executable, "-c", spin], tmp_path, {}).cpu_seconds >= 0.5


def test_mloop_agrees_with_dask_and_duckdb_on_other_shapes_of_data(tmp_path):
    status, results = bench(tmp_path, "--workload", "csv", "loop", "--contender", "python", "d*")
    assert status == 0
    assert len(results.finished(results.measurements)) == 6


@pytest.mark.hadoop
@pytest.mark.mpi
@pytest.mark.sml
def test_java_cpp_and_mloop_agree_on_graph_search(tmp_path):
    choice = ["--suite", "thesis", "--workload", "graph"]
    status, results = bench(tmp_path, *choice, "--contender", "python", "sml-per-edge", "java", "cpp/mpi")
    assert status == 0
    assert [row.digest.split(",")[0] for row in results.measurements.values()] == ["3200 lines"] * 4


@pytest.mark.parametrize(
    ("workload", "code", "complaint"),
    [
        ("sort", "part.writelines(sorted(lines)[1:])", "is not the right answer"),
        ("sort", "part.writelines(lines)", "out of order"),
        ("sort", "pass", "wrote no output"),
        ("sort", "sys.exit('out of luck')", "out of luck"),
        ("graph", "part.writelines(lines)", "outputs differ"),
    ],
)
def test_a_wrong_contender_fails_the_benchmark(tmp_path, monkeypatch, capsys, workload, code, complaint):
    script = tmp_path / "wrong.py"
    script.write_text(
        "import os, sys\nos.mkdir(sys.argv[2])\nlines = list(open(sys.argv[1]))\n"
        f"with open(sys.argv[2] + '/part-00000', 'w') as part: {code}\n"
    )
    monkeypatch.setitem(WORKLOADS[workload].programs, "java", Script(str(script)))
    monkeypatch.setattr(cli.charts, "draw", lambda *_: None)
    contenders = ["java", "python"] if workload == "graph" else ["java"]
    assert bench(tmp_path, "--suite", "thesis", "--workload", workload, "--contender", *contenders)[0] == 1
    assert complaint in capsys.readouterr().out


def test_a_missing_tool_is_named_before_anything_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli.main([*TINY, "-o", str(tmp_path), "--suite", "local", "--contender", "java"]) == 2
    assert "apt install default-jdk-headless" in capsys.readouterr().err
    assert not (tmp_path / "results.json").exists()
    assert tools.remedy("no_such_module") == "pip install no_such_module"


def test_every_suite_names_real_programs_and_measures_what_its_targets_need():
    for suite in SUITES.values():
        for run in suite.seconds:
            assert all(path.is_file() for path in WORKLOADS[run.workload].programs[run.program].sources), run
        for target in suite.targets:
            assert set(target.runs) <= set(suite.seconds), target.goal


def test_a_target_is_judged_against_the_fastest_peer_and_only_on_right_output():
    target = faster(OURS, 2, "java", "dask")
    rows = {OURS: Measurement([10], digest="a"), JAVA: Measurement([40], digest="a")}
    assert target.judge(results_of(rows)) is None
    dask = Measurement([20], digest="a")
    assert target.judge(results_of(rows | {DASK: dask})) == ("2.00x dask", True)
    assert target.judge(results_of(rows | {DASK: replace(dask, times=[19])})) == ("1.90x dask", False)
    assert target.judge(results_of(rows | {DASK: replace(dask, digest="b")})) == ("outputs differ", False)
    assert target.judge(results_of(rows | {DASK: Measurement(error="no")})) == ("a run failed", False)


def test_every_target_and_the_model_can_be_reported():
    row = Measurement([5], [5], shuffled_bytes=1000, counters={"search microseconds": 1}, digest="a")
    text = report.markdown(results_of({run: row for suite in SUITES.values() for run in suite.seconds}))
    assert "0 not measured" in text
    assert "a model, not a measurement" in text


def test_files_merge_only_at_one_size(tmp_path, capsys):
    results_of({OURS: Measurement([10], [20], digest="a")}).save(tmp_path / "a.json")
    results_of({JAVA: Measurement([35], [70], digest="a")}).save(tmp_path / "b.json")
    Results(0.5).save(tmp_path / "half.json")
    merge = ["-o", str(tmp_path / "all"), "--merge"]
    assert cli.main([*merge, str(tmp_path / "a.json"), str(tmp_path / "b.json")]) == 0
    assert "| 3.50x    | met" in capsys.readouterr().out
    assert cli.main([*merge, str(tmp_path / "half.json")]) == 2
    assert "does not compare" in capsys.readouterr().err
    assert len(json.loads((tmp_path / "all/results.json").read_text())["measurements"]) == 2


def test_a_digest_ignores_order_but_not_content():
    lines = [b"a\t1", b"b\t2", b"c\t3"]
    assert outputs.digest(lines) == outputs.digest(reversed(lines))
    for other in (lines[1:], [*lines, b""], [b"a\t2", b"b\t1", b"c\t3"]):
        assert outputs.digest(other) != outputs.digest(lines)
    with pytest.raises(BenchError, match="line 2"):
        list(outputs.in_order(reversed(lines)))


def test_memory_covers_the_whole_tree_of_processes(tmp_path):
    hold = (
        "import os, time; child = os.fork(); held = b'x' * 100_000_000; time.sleep(1.5); child and os.wait()"
    )
    usage = measure([sys.executable, "-c", hold], tmp_path, {})
    assert 100e6 < usage.process_bytes < 200e6 < usage.tree_bytes


def test_the_cost_model_recovers_costs_and_exposes_faster_growth():
    costs = model.Costs(job=1, map=0.002, reducer=0.01, block=0.0001)
    rows = [Measurement([costs.seconds(*plan)]) for plan in PLANS]
    assert model.fit(rows) == pytest.approx(costs)
    assert model.excess(*rows) == pytest.approx(1)
    assert model.excess(*(Measurement([1 + 1e-7 * maps**2 * reducers]) for maps, reducers in PLANS)) > 1.25


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.py", '"""About\nit."""\n\n# Why.\nquery = run(\n    """SELECT 1""")\n'),
        ("a.sml", "(* About\n   it. *)\nval a = 1 (* Why. *)\n\nval b = 2\n"),
        ("A.java", "/** About\n it. */\nclass A { // Why.\n  // More.\n}\n"),
    ],
)
def test_lines_of_code_leave_out_comments_and_blanks(tmp_path, name, code):
    (tmp_path / name).write_text(code)
    assert count_lines(tmp_path / name) == 2
