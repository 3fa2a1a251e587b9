"""The scheduler's decisions, on slots that follow a script."""

import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from mloop.base.errors import JobFailed
from mloop.base.options import Options
from mloop.core.failures import Failure
from mloop.core.history import JobHistory
from mloop.core.report import Manifest, TaskReport
from mloop.engines import scheduler
from mloop.engines.base import Submission
from mloop.engines.slots import Pool, Success

HANG = object()


class ScriptedSlot:
    """`script(assignment)` returns a `Failure`, `HANG` until cancelled, or None to succeed."""

    is_warm = True

    def __init__(self, script, started, reducers):
        self.script, self.started, self.hanging = script, started, None
        self.extents = [(partition, 0, 1 + partition) for partition in range(reducers)]

    def start(self, payload, assignment, notify):
        self.started.append(assignment)
        task, number, folder = assignment[:3]
        names = (f"part-{task}", f"day={task % 2}/deep/part-{task}")
        if self.extents and assignment.split is not None:
            names = (f"_errors/part-m-{task}",)
        for name in names:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(f"attempt {number}")
        outcome = self.script(assignment)
        if outcome is HANG:
            self.hanging = notify
            return
        report = TaskReport({"task": task, "attempt": number}, {}, manifest=Manifest(folder, names))
        notify(outcome or Success(report, f"map-{task}", self.extents))

    def cancel(self):
        if notify := self.hanging:
            self.hanging = None
            notify(Failure("cancelled"))

    def forget(self, token):
        assert not self.hanging


@pytest.fixture
def job(tmp_path):
    history = JobHistory("job", "local", lambda text: None, split_sizes=[1, 1, 1])
    started, cancelled, output = [], threading.Event(), tmp_path / "output"
    output.mkdir()

    def run(script, reducers=0, **options):
        plan, payload = SimpleNamespace(reducers=reducers), SimpleNamespace(token="job")
        submission = Submission(plan, payload, None, [(), (), ()], str(output), history, cancelled)
        pool = Pool(lambda _: ScriptedSlot(script, started, reducers))
        scheduler.Scheduler(submission, Options(**options), pool, 2).run()

    def files():
        return {str(path.relative_to(output)): path.read_text() for path in output.rglob("part-*")}

    return SimpleNamespace(run=run, files=files, history=history, started=started, cancelled=cancelled)


def test_only_the_successful_attempts_files_and_counters_count(job):
    job.run(lambda given: Failure("died", crashed=True) if given[:2] == (0, 0) else None)
    assert [report.counters for report in job.history.map_reports] == [
        {"task": task, "attempt": int(task == 0)} for task in range(3)
    ]
    assert job.files() == {
        name: f"attempt {int(task == 0)}"
        for task in range(3)
        for name in (f"part-{task}", f"day={task % 2}/deep/part-{task}")
    }


@pytest.mark.parametrize(
    ("crashed", "attempts", "tries"), [(False, None, 1), (True, None, 4), (False, 3, 3), (True, 2, 2)]
)
def test_a_task_gets_its_attempts_and_a_failure_commits_nothing(job, crashed, attempts, tries):
    with pytest.raises(JobFailed, match="map task 1 failed at here: wrong"):
        job.run(
            lambda given: Failure("wrong", "here", crashed) if given.task == 1 else None, attempts=attempts
        )
    assert [given.number for given in job.started if given.task == 1] == list(range(tries))
    assert job.files() == {}


def test_reduces_go_largest_first_and_read_maps_in_input_order(job):
    job.run(lambda given: Failure("died", crashed=True) if given[:2] == (0, 0) else None, reducers=2)
    reduces = [given for given in job.started if given.split is None]
    assert reduces[0].task == 1
    assert {tuple(segment.path for segment in given.segments) for given in reduces} == {
        ("map-0", "map-1", "map-2")
    }
    assert "part-2" not in job.files()
    assert job.files()["_errors/part-m-0"] == "attempt 1"


def test_a_backup_beats_a_straggler_which_is_stopped(job, monkeypatch):
    monkeypatch.setattr(scheduler, "_STRAGGLER_SECONDS", 0.05)
    job.run(lambda given: HANG if given[:2] == (0, 0) else None, backup_tasks=True)
    attempts = [(record.outcome, record.backup) for record in job.history.attempts if record.index == 0]
    assert attempts == [("stopped", False), ("succeeded", True)]
    assert job.files()["part-0"] == "attempt 1"


def test_a_straggler_gets_no_backup_by_default(job, monkeypatch):
    monkeypatch.setattr(scheduler, "_STRAGGLER_SECONDS", 0.01)
    threading.Timer(0.7, job.cancelled.set).start()
    with pytest.raises(JobFailed, match="cancelled"):
        job.run(lambda given: HANG if given.task == 0 else None)
    assert [given.number for given in job.started] == [0, 0, 0]


def test_cancelling_stops_the_running_attempts(job):
    with pytest.raises(JobFailed, match="cancelled"):
        job.run(lambda given: job.cancelled.set() or HANG)
    assert [record.outcome for record in job.history.attempts] == ["stopped", "stopped"]
