"""The benchmark of plain jobs: its twins agree, and it notices when they do not."""

import pytest

from bench import ROOT
from bench.plain import agreement, cli, jobs, report
from bench.plain.jobs import JOBS, Run

TINY = ["--megabytes", "0.1", "--runs", "1"]


def test_every_job_is_listed_and_has_both_twins():
    for pattern in ("jobs/plain/*.py", "baselines/duckdb/plain/*.sql", "baselines/mrjob/plain/*.py"):
        assert {path.stem for path in (ROOT / "bench").glob(pattern)} == set(JOBS)


def test_every_compiled_job_agrees_with_its_sql(monkeypatch, capsys):
    monkeypatch.setenv("MLOOP_COMPILE", "always")
    assert cli.main([*TINY, "--contender", "mloop", "duckdb"]) == 0
    assert f"geometric mean of {len(JOBS)}: mloop against duckdb" in capsys.readouterr().out


def test_a_job_agrees_with_its_mrjob_class():
    assert cli.main([*TINY, "--job", "monthly_sales", "--contender", "no-compile", "mloop-mrjob"]) == 0


def test_a_wrong_twin_fails_the_run(tmp_path, monkeypatch, capsys):
    for name in ("query.py", "plain/max_temperature.sql"):
        copy = tmp_path / "duckdb" / name
        copy.parent.mkdir(exist_ok=True)
        copy.write_text((jobs.BASELINES / "duckdb" / name).read_text().replace("max(", "min("))
    monkeypatch.setattr(jobs, "BASELINES", tmp_path)
    assert cli.main([*TINY, "--job", "max_temperature", "--contender", "mloop", "duckdb"]) == 1
    assert "differs from that of mloop" in capsys.readouterr().err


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


def test_targets_are_judged_by_the_geometric_mean():
    seconds = {"keywords": (1, 8, 2), "bigrams": (2, 4, 0.5)}
    times = {
        Run(job, 9, name): time
        for job, row in seconds.items()
        for name, time in zip(("mloop", "release", "duckdb"), row, strict=True)
    }
    table = report.markdown(times | {Run("bigrams", 9, "release"): 5}, 9)
    assert "mloop against release | 4x | 4.47x | met" in table
    assert "mloop against duckdb | 1x | 0.71x | missed" in table
