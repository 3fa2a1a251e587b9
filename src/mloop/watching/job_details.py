"""The report's panels about one job: its records through each phase, its partitions and its keys."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import median

from mloop.core.history import JobHistory
from mloop.watching.diagnosis import heaviest_keys, partition_sizes
from mloop.watching.markup import Content, Markup, bar, shortened, table, tag
from mloop.watching.units import plural, size

_MOST_COLUMNS = 100
_KEYS = 5


def _panel(title: str, *content: Content) -> Markup:
    return tag("div.panel", tag("h3", title), content)


def counter_table(counters: Mapping[str, int]) -> Markup:
    rows = ([shortened(name, 200), f"{count:,}"] for name, count in counters.items())
    return tag("div.scroll.counters", table([], rows, ["text", "number"]))


def _combining(job: JobHistory, mapped: int, shuffled: int, shuffled_bytes: int) -> str | None:
    if not job.reducers:
        return "The job is map-only, so nothing is shuffled."
    if not job.has_combiner:
        return "The job has no combiner, so every mapped record is shuffled."
    if not 0 < shuffled < mapped:
        return "The combiner saved nothing." if mapped else None
    # Rounded down, since it never saves everything.
    share = 1000 * (mapped - shuffled) // mapped / 10
    return (
        f"The combiner kept {plural(mapped - shuffled, 'record')} ({share:g}%) out of the shuffle: about "
        f"{size(shuffled_bytes * (mapped - shuffled) / shuffled)}, at the size of the rest."
    )


def _flow(job: JobHistory) -> Markup:
    total = defaultdict(int, job.statistics)
    phases = [("Read", "map", "input_records", "input_bytes")]
    if job.reducers:
        phases.append(("Mapped", "map", "map_output_records", "map_output_bytes"))
        phases.append(("Shuffled", "reduce", "shuffled_records", "shuffled_bytes"))
        phases.append(("Keys", "reduce", "groups", ""))
    phases.append(("Output", "reduce" if job.reducers else "map", "output_records", "output_bytes"))
    most = max(total[records] for _, _, records, _ in phases)
    rows = (
        [
            name,
            tag("div.track", bar(kind, total[records], most) if total[records] else None),
            f"{total[records]:,}",
            size(total[nbytes]) if total[nbytes] else "",
        ]
        for name, kind, records, nbytes in phases
    )
    notes = [_combining(job, total["map_output_records"], total["shuffled_records"], total["shuffled_bytes"])]
    if total["spilled_bytes"]:
        notes.append(f"Sorting spilled {size(total['spilled_bytes'])} to disk.")
    if job.failure:
        notes = ["The job failed, and these figures cover only the tasks that finished."]
    return _panel(
        "Through the phases",
        table(["", "", "records", "bytes"], rows, ["label", "chart", "number", "number"]),
        tag("p.note", " ".join(filter(None, notes))),
    )


def _partitions(job: JobHistory) -> Markup | None:
    sizes = partition_sizes(job)
    if not any(sizes):
        return None
    largest, step = max(sizes), -(-len(sizes) // _MOST_COLUMNS)
    columns = []
    for first in range(0, len(sizes), step):
        number = max(range(first, min(first + step, len(sizes))), key=sizes.__getitem__)
        title = f"partition {number}: {plural(sizes[number], 'record')}"
        if nbytes := job.reduce_reports[number].statistics.get("reduce_input_bytes"):
            title += f", {size(nbytes)}"
        columns.append(
            tag("span", tag("i.reduce", style=f"height:{sizes[number] / largest:.1%}"), title=title)
        )
    note = f"The only partition has {plural(largest, 'record')}."
    if len(sizes) > 1:
        note = (
            f"Of {len(sizes):,} partitions, number {sizes.index(largest)} is the largest, with "
            f"{plural(largest, 'record')}. "
            f"The median has {median(sizes):,.0f} and the smallest {min(sizes):,}."
        )
    note += f" Each column is the largest of {step}." if step > 1 else ""
    return _panel(
        "Partition sizes",
        tag("div.columns" + (".few" if len(columns) <= 16 else ""), columns) if sizes[1:] else None,
        tag("p.note", note),
    )


def _keys(job: JobHistory) -> Markup | None:
    if not (keys := heaviest_keys(job, _KEYS)):
        return None
    total = job.statistics["reduce_input_records"]
    rows = (
        [
            tag("code", key),
            tag("div.track", bar("reduce", count, keys[0][0])),
            f"{count:,}",
            f"{count / total:.1%}" if 1000 * count >= total else "<0.1%",
        ]
        for count, key in keys
    )
    return _panel(
        "Heaviest keys",
        table(["", "", "values", "share"], rows, ["text", "chart", "number", "number"]),
        tag("p.note", "Values are counted after combining.") if job.has_combiner else None,
    )


def panels(job: JobHistory) -> Markup | None:
    if not job.map_reports:
        return None
    counters = _panel("Counters", counter_table(job.counters)) if job.counters else None
    return tag("div.panels", _flow(job), _keys(job), _partitions(job), counters)
