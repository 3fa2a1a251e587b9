"""Histories with chosen times and sizes, for runs that would be too long or too uneven to make."""

from mloop.base.options import Options
from mloop.core.history import AttemptRecord
from mloop.core.report import TaskReport
from mloop.driver.session import Session


def new_session(seconds):
    session = Session(Options())
    session.started -= seconds
    return session


def add_job(session, maps=(5, 5), reduces=(5, 5), partitions=None, slots=2, groups=None, **fields):
    """Add a job whose tasks take the given seconds, each on the worker that is free first."""
    job = session.begin(fields.pop("name", "job"), "local", internal=False)
    job.follows = session.jobs[-2:-1]
    job.started = now = job.follows[0].ended if job.follows else session.started
    for phase, durations in (("map", maps), ("reduce", reduces)):
        free = [now] * slots
        for index, seconds in enumerate(durations):
            slot = free.index(min(free))
            started, free[slot] = free[slot], free[slot] + seconds
            job.attempts.append(
                AttemptRecord(phase, index, 0, f"worker {slot}", started, free[slot], "succeeded")
            )
        now = max(free)
    job.ended, job.slots, job.reducers, job.split_sizes = now, slots, len(reduces), [1000] * len(maps)
    partitions = partitions or [50_000] * len(reduces)
    share = sum(partitions) // len(maps)
    mapped = {
        "input_records": 10,
        "input_bytes": 1000,
        "map_output_records": share,
        "shuffled_records": share,
    }
    job.map_reports = [TaskReport({}, mapped) for _ in maps]
    for size in partitions:
        statistics = {
            "reduce_input_records": size,
            "groups": groups or size,
            "output_records": groups or size,
        }
        job.reduce_reports.append(
            TaskReport({}, statistics, heaviest_keys=[(size // (groups or size), "'k'")])
        )
    vars(job).update(fields)
    return job
