"""The report's timeline: each worker's attempts along one axis of time."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mloop.core.history import AttemptRecord, JobHistory
from mloop.watching.diagnosis import seconds_of
from mloop.watching.markup import Markup, bar, shortened, tag
from mloop.watching.units import duration

# Neighbours of one kind share a bar up to this width, which keeps the page small for any number of attempts.
_NARROW = 1 / 250
_MOST_LANES = 128
_THIN_LANES = 24

_KINDS = {
    "map": "map",
    "reduce": "reduce",
    "failed": "failed or crashed",
    "retry": "retry",
    "backup": "backup",
    "stopped": "stopped",
}


class _Entry(NamedTuple):
    attempt: AttemptRecord
    job: JobHistory

    @property
    def end(self) -> float:
        return self.attempt.ended or self.job.started + self.job.seconds

    @property
    def kind(self) -> str:
        attempt = self.attempt
        if attempt.outcome != "succeeded":
            return "failed" if attempt.outcome in ("failed", "crashed") else "stopped"
        return "backup" if attempt.backup else "retry" if attempt.number else attempt.phase


def _natural(name: str) -> list[str]:
    return [part.zfill(12) for part in re.split(r"(\d+)", name)]


def _lanes(jobs: Sequence[JobHistory]) -> list[tuple[str, list[_Entry]]]:
    """A node of a cluster runs several attempts at once, and gets as many lanes."""
    workers: dict[str, list[list[_Entry]]] = defaultdict(list)
    entries = (_Entry(attempt, job) for job in jobs for attempt in job.attempts)
    for entry in sorted(entries, key=lambda entry: entry.attempt.started):
        lanes = workers[entry.attempt.worker]
        if free := next((lane for lane in lanes if lane[-1].end <= entry.attempt.started), None):
            free.append(entry)
        else:
            lanes.append([entry])
    return [(worker, lane) for worker in sorted(workers, key=_natural) for lane in workers[worker]]


def _title(entries: list[_Entry]) -> str:
    attempt, job = entries[0]
    if len(entries) > 1:
        return f"{len(entries):,} attempts: {_KINDS[entries[0].kind]}"
    title = f"{shortened(job.name, 80)}: {attempt.task}, attempt {attempt.number}, {attempt.outcome}"
    title += f" after {duration(seconds_of(attempt))}" if attempt.ended else ""
    return "\n".join([title, *(shortened(line, 200) for line in attempt.message.splitlines()[-1:])])


def _bars(lane: list[_Entry], start: float, length: float, narrow: float) -> Iterator[Markup]:
    merged: list[list[_Entry]] = []
    latest: dict[str, list[_Entry]] = {}
    for entry in lane:
        shared = latest.get(entry.kind)
        if not shared or entry.end - shared[0].attempt.started > narrow * length:
            merged.append(shared := [])
            latest[entry.kind] = shared
        shared.append(entry)
    for entries in merged:
        began = entries[0].attempt.started
        yield bar(entries[0].kind, entries[-1].end - began, length, began - start, _title(entries))


def _axis(length: float) -> Iterator[Markup]:
    unit, name = (3600, "h") if length > 3 * 3600 else (60, "min") if length > 300 else (1, "s")
    power = 10.0 ** math.floor(math.log10(length / unit / 8))
    step = next(power * factor for factor in (1, 2, 5, 10) if length / unit / (power * factor) <= 8)
    for number in range(int(0.94 * length / unit / step) + 1):
        yield tag("span", f"{number * step:g} {name}", style=f"left:{number * step * unit / length:.2%}")


def timeline(jobs: Sequence[JobHistory], start: float) -> Markup | None:
    lanes = _lanes(jobs)
    if not lanes:
        return None
    # The nodes' clocks may differ from the driver's.
    start = min(start, *(lane[0].attempt.started for _, lane in lanes))
    end = max(*(job.started + job.seconds for job in jobs), *(lane[-1].end for _, lane in lanes))
    length = max(end - start, 0.001)
    # Where lanes must be left out, those with failures stay.
    troubled = sorted(range(len(lanes)), key=lambda i: all(entry.kind != "failed" for entry in lanes[i][1]))
    shown = [lanes[i] for i in sorted(troubled[:_MOST_LANES])]
    narrow = _NARROW * max(1, len(shown) / _THIN_LANES)
    rows = [
        tag(
            "div.lane",
            tag("span.worker", "" if number and shown[number - 1][0] == worker else worker, title=worker),
            tag("div.track", _bars(lane, start, length, narrow)),
        )
        for number, (worker, lane) in enumerate(shown)
    ]
    kinds = {entry.kind for _, lane in shown for entry in lane}
    legend = [tag("span", tag(f"i.swatch.{kind}"), text) for kind, text in _KINDS.items() if kind in kinds]
    if len(shown) < len(lanes):
        legend.append(tag("span", f"{len(shown)} of {len(lanes):,} lanes are shown"))
    return tag(
        "div.timeline" + (".thin" if len(shown) > _THIN_LANES else ""),
        rows,
        tag("div.lane", tag("span"), tag("div.axis", _axis(length))),
        tag("div.legend", legend),
    )
