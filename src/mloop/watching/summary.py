"""What a run did, as a few lines for people and as JSON for programs."""

import json
import math
import sys
import time
from collections.abc import Mapping
from typing import Any

from mloop.core.history import JobHistory, add_up
from mloop.driver.session import Session
from mloop.watching.units import duration, plural, printable, size


def user_jobs(session: Session) -> list[JobHistory]:
    return [job for job in session.jobs if not job.internal]


def compiled_shares(statistics: Mapping[str, int]) -> str:
    """Say what share of each function's calls ran as native code, if any did."""
    shares = {
        role: statistics.get(f"{role}_compiled_calls", 0) / calls
        for role in ("mapper", "combiner", "reducer")
        if (calls := statistics.get(f"{role}_calls"))
    }
    parts = (f"{role} {math.floor(1000 * share) / 10:g}%" for role, share in shares.items())
    return ", ".join(parts) + " of calls" if any(shares.values()) else ""


def _job(job: JobHistory) -> dict[str, Any]:
    return {
        "name": job.name,
        "engine": job.engine,
        "seconds": round(job.seconds, 3),
        "maps": len(job.split_sizes),
        "reducers": job.reducers,
        "attempts": len(job.attempts),
        "reused": job.reused,
        "failure": job.failure,
        "skipped_files": job.skipped_files,
        "counters": job.counters,
        "statistics": job.statistics,
    }


def write_json(session: Session, path: str) -> None:
    jobs = user_jobs(session)
    summary = {
        "succeeded": isinstance(sys.exception(), BrokenPipeError | None),
        "seconds": round(time.time() - session.started, 3),
        "counters": add_up([job.counters for job in jobs]),
        "statistics": add_up([job.statistics for job in jobs]),
        "jobs": [_job(job) for job in jobs],
    }
    with open(path, "w", encoding="utf-8") as file:
        file.write(json.dumps(summary, indent=2) + "\n")


def show(session: Session) -> None:
    jobs = user_jobs(session)
    if not jobs:
        return
    total = add_up([job.statistics for job in jobs])
    reused = sum(job.reused for job in jobs)
    what = printable(jobs[0].name) if len(jobs) == 1 else plural(len(jobs), "job")
    what += f" ({reused} reused)" if reused else ""
    tasks = plural(sum(len(job.split_sizes) for job in jobs), "map")
    tasks += ", " + plural(sum(job.reducers for job in jobs), "reduce")
    rows = [
        ("read", f"{plural(total.get('input_records', 0), 'record')}, {size(total.get('input_bytes', 0))}")
    ]
    if total["skipped_records"]:
        rows.append(("skipped", plural(total["skipped_records"], "bad record")))
    if hidden := list(dict.fromkeys(path for job in jobs for path in job.skipped_files)):
        names = ", ".join(map(printable, hidden[:3])) + ", ..." * (len(hidden) > 3)
        rows.append(("skipped", f"{plural(len(hidden), 'hidden file')}: {names}"))
    if members := total.get("skipped_members"):
        rows.append(("skipped", f"{plural(members, 'member')} of archives"))
    if empty := total.get("skipped_empty_rows"):
        rows.append(("skipped", f"{plural(empty, 'empty row')} of CSV"))
    if stray := total.get("skipped_trailing_bytes"):
        rows.append(("skipped", f"{plural(stray, 'stray byte')} after gzip data"))
    if any(job.reducers for job in jobs):
        rows.append(("mapped", plural(total.get("map_output_records", 0), "record")))
        shuffled = plural(total.get("shuffled_records", 0), "record")
        rows.append(("shuffled", f"{shuffled}, {size(total.get('shuffled_bytes', 0))}"))
    rows.append(("wrote", plural(jobs[-1].statistics.get("output_records", 0), "record")))
    for name, count in total.items():
        if name.startswith("output:") and name.endswith("_records"):
            rows.append(
                (printable(name.removeprefix("output:").removesuffix("_records")), plural(count, "record"))
            )
    if compiled := compiled_shares(total):
        rows.append(("compiled", compiled))
    if session.options.verbose:
        rows += [(name.replace("_", " "), f"{count:,}") for name, count in total.items()]
    counters = add_up([job.counters for job in jobs])
    rows += [(f"counter {printable(name)}", f"{count:,}") for name, count in counters.items()]
    width = max(len(name) for name, _ in rows)
    print(f"mloop: {what} finished in {duration(time.time() - session.started)} ({tasks})", file=sys.stderr)
    for name, text in rows:
        print(f"  {name:<{width}}  {text}", file=sys.stderr)
