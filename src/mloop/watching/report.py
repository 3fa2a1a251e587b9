"""`--report`: one page about a run, with no script and nothing to fetch."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from mloop.core.history import AttemptRecord, JobHistory, add_up
from mloop.driver.session import Session
from mloop.watching import job_details
from mloop.watching.diagnosis import Finding, busy_seconds, diagnose
from mloop.watching.markup import Content, Markup, bar, join, shortened, table, tag
from mloop.watching.summary import compiled_shares, user_jobs
from mloop.watching.timeline import timeline
from mloop.watching.units import duration, plural, size

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta name="generator" content="MLoop">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
_MOST_STEPS = 120
_MOST_FINDINGS = 5
_MOST_ERRORS = 20
_LONGEST_MESSAGE = 6000


def _section(name: str, title: str, *content: Content) -> Markup | None:
    return tag("section", tag("h2", title), body, id=name) if (body := join(content)) else None


def _name(job: JobHistory) -> str:
    return shortened(job.name, 80)


class _Page:
    def __init__(self, session: Session, error: BaseException | None) -> None:
        self._error = error
        self._started, self._seconds = session.started, time.time() - session.started
        self._jobs = list(session.jobs)
        self._own = user_jobs(session) or self._jobs
        self._numbers = {id(job): number for number, job in enumerate(self._jobs, 1)}
        self._engine = session.options.engine
        self._findings = diagnose(self._jobs)[:_MOST_FINDINGS]
        # Of a very long loop: the steps that are pointed at, both ends, and the slowest.
        wanted = [job for job in self._jobs if job.failure] + [finding.jobs[0] for finding in self._findings]
        wanted += self._jobs[:20] + self._jobs[-20:] + sorted(self._jobs, key=lambda job: -job.seconds)
        self._shown = set(list(dict.fromkeys(map(id, wanted)))[:_MOST_STEPS])

    def _link(self, job: JobHistory) -> Markup:
        number = self._numbers[id(job)]
        return tag("a", f"step {number}", href=f"#step-{number}" if id(job) in self._shown else None)

    @property
    def _title(self) -> str:
        names = list(dict.fromkeys(map(_name, self._own)))
        return (", ".join(names[:3]) or "No job") + (f" and {len(names) - 3} more" if names[3:] else "")

    @property
    def _status(self) -> str:
        if isinstance(self._error, KeyboardInterrupt):
            return "interrupted"
        # A reader that closes the pipe has what it wanted.
        return "failed" if self._error and not isinstance(self._error, BrokenPipeError) else "succeeded"

    def _header(self) -> Markup:
        total = defaultdict(int, add_up([job.statistics for job in self._own]))
        read = defaultdict(int, add_up([job.statistics for job in self._own if not job.follows]))
        attempts = [attempt for job in self._jobs for attempt in job.attempts]
        failed = sum(attempt.outcome in ("failed", "crashed") for attempt in attempts)
        written = f"{sum(job.statistics.get('output_records', 0) for job in self._own[-1:]):,}"
        figures = [
            ("Time", duration(self._seconds), plural(len(self._own), "job")),
            ("Read", size(read["input_bytes"]), plural(read["input_records"], "record")),
            ("Shuffled", size(total["shuffled_bytes"]), plural(total["shuffled_records"], "record")),
            (
                "Output",
                *(
                    (written, "records")
                    if self._status == "succeeded"
                    else ("none", "the run did not finish")
                ),
            ),
            ("Attempts", f"{len(attempts):,}", f"{failed:,} failed" if failed else "none failed"),
        ]
        engines = " and ".join(dict.fromkeys(job.engine for job in self._own)) or self._engine
        began = datetime.fromtimestamp(self._started).astimezone()
        return tag(
            "header",
            tag("p.note", f"MLoop report · {engines} engine · {began:%Y-%m-%d %H:%M:%S %Z}"),
            tag("h1", self._title, " ", tag(f"span.status.{self._status}-run", self._status)),
            tag(
                "dl",
                (tag("div", tag("dt", a), tag("dd.figure", b), tag("dd.note", c)) for a, b, c in figures),
            ),
        )

    def _failure(self) -> Markup | None:
        if self._status != "failed":
            return None
        return tag("pre.error", shortened(str(self._error) or repr(self._error), _LONGEST_MESSAGE))

    def _finding(self, finding: Finding, first: bool) -> Markup:
        where: Content = None
        if len(self._jobs) > 1:
            others = f" and {plural(len(finding.jobs) - 1, 'other')}" if finding.jobs[1:] else ""
            where = [f" in {_name(finding.jobs[0])}, ", self._link(finding.jobs[0]), others]
        cost = f"cost about {duration(finding.seconds)}" if finding.seconds >= 0.005 else "cost little"
        return tag(
            "div.finding" + (".first" if first else ""),
            tag("h3", finding.title, " ", tag("span.note", cost, where)),
            tag("p", finding.evidence),
            tag("p.note", finding.advice),
        )

    def _bottleneck(self) -> Iterator[Markup]:
        if self._status != "succeeded" and not self._findings:
            return
        for number, finding in enumerate(self._findings):
            yield self._finding(finding, number == 0)
        attempts = [attempt for job in self._jobs for attempt in job.attempts]
        maps, reduces = (busy_seconds(a for a in attempts if a.phase == phase) for phase in ("map", "reduce"))
        rest = max(0.0, self._seconds - busy_seconds(attempts))
        yield tag(
            "p.note" if self._findings else "p",
            None if self._findings else "None stands out. ",
            f"Mapping took {duration(maps)} and reducing {duration(reduces)}. "
            f"For {duration(rest)} no task ran.",
        )

    def _step(self, job: JobHistory) -> Markup:
        total = defaultdict(int, job.statistics)
        marks = [("failed", job.failure), ("reused", job.reused), ("by MLoop", job.internal)]
        about: list[Content] = [f"{plural(len(job.split_sizes), 'map task')} and "]
        about.append(f"{plural(job.reducers, 'reduce task')} on the {job.engine} engine.")
        sources = [self._link(earlier) for earlier in job.follows if id(earlier) in self._numbers]
        after = ", ".join(str(self._numbers[id(e)]) for e in job.follows if id(e) in self._numbers)
        if sources:
            about += [" It reads the result of ", Markup(", ".join(sources)), "."]
        if compiled := compiled_shares(total):
            about.append(f" Compiled: {compiled}.")
        row = tag(
            "summary.step",
            tag("span.note", str(self._numbers[id(job)])),
            tag(
                "span.text",
                _name(job),
                [(" ", tag(f"span.mark.{m.split()[0]}-step", m)) for m, on in marks if on],
            ),
            tag("span.note.wide", shortened(after, 12)),
            tag(
                "div.track",
                bar(
                    "failed" if job.failure else "job",
                    job.seconds,
                    self._seconds,
                    job.started - self._started,
                ),
            ),
            tag("span.number", duration(job.seconds)),
            tag("span.number.wide", f"{total['input_records']:,}"),
            tag("span.number.wide", "" if job.failure else f"{total['output_records']:,}"),
        )
        # Thousands of attempts in each of many steps would make the page too heavy.
        own_timeline = (
            timeline([job], job.started) if len(job.attempts) * len(self._shown) <= 10_000 else None
        )
        body = tag(
            "div.body",
            tag("p.note", about),
            own_timeline,
            job_details.panels(job),
            id=f"step-{self._numbers[id(job)]}",
        )
        slowest = max(self._jobs, key=lambda other: (bool(other.failure), other.seconds))
        return tag("details", row, body, open="" if job is slowest else None)

    def _steps(self) -> Iterator[Markup]:
        yield tag(
            "div.step.headings",
            [tag("span"), tag("span", "job"), tag("span.wide", "after"), tag("span")],
            [
                tag("span.number", "time"),
                tag("span.number.wide", "records in"),
                tag("span.number.wide", "out"),
            ],
        )
        yield from (self._step(job) for job in self._jobs if id(job) in self._shown)
        if hidden := len(self._jobs) - len(self._shown):
            yield tag("p.note", f"{plural(hidden, 'quicker step')} left out. --summary lists them all.")

    def _failed_attempts(self) -> Iterator[Markup]:
        alike: dict[str, list[tuple[JobHistory, AttemptRecord]]] = defaultdict(list)
        for job in self._jobs:
            for attempt in job.attempts:
                if attempt.outcome in ("failed", "crashed"):
                    cause = (
                        attempt.message.rstrip().rpartition("\n")[2].removeprefix(f"{attempt.task} failed: ")
                    )
                    alike[cause].append((job, attempt))
        for cause, found in list(alike.items())[:_MOST_ERRORS]:
            job, attempt = found[0]
            first = f"{_name(job)}: {attempt.task}, attempt {attempt.number}, "
            first += f"{attempt.outcome} on {attempt.worker}"
            yield tag(
                "details.error",
                tag(
                    "summary",
                    tag("b", plural(len(found), "attempt")),
                    " ",
                    tag("code", shortened(cause, 200)),
                ),
                tag("p.note", "The first: " if found[1:] else None, first),
                tag("pre.error", shortened(attempt.message, _LONGEST_MESSAGE)),
            )
        if len(alike) > _MOST_ERRORS:
            yield tag("p.note", f"{plural(len(alike) - _MOST_ERRORS, 'other error')} left out.")

    def _skipped(self) -> Iterator[Markup]:
        records = [record for job in self._own for report in job.map_reports for record in report.skipped]
        if records:
            rows = (
                [
                    shortened(place, 200),
                    tag("code", shortened(record, 200)),
                    shortened(error.rpartition("\n")[2], 200),
                ]
                for place, record, error in records[:_MOST_ERRORS]
            )
            yield table(["place", "record", "error"], rows, ["text"] * 3)
            if len(records) > _MOST_ERRORS:
                yield tag("p.note", f"These are the first {_MOST_ERRORS} of {len(records):,}.")

    def render(self) -> str:
        only = self._jobs[0] if len(self._jobs) == 1 else None
        counters = {} if only else add_up([job.counters for job in self._own])
        body = tag(
            "main",
            self._header(),
            _section("error", "Why it failed", self._failure()),
            _section("bottleneck", "Likely bottleneck", self._bottleneck()),
            _section("timeline", "Attempts on each worker", timeline(self._jobs, self._started)),
            _section("failures", "Failures", self._failed_attempts()),
            _section("skipped", "Skipped records", self._skipped()),
            _section("records", "Records", job_details.panels(only))
            if only
            else _section("steps", "Steps", self._steps()),
            _section(
                "counters", "Counters of all steps", job_details.counter_table(counters) if counters else None
            ),
        )
        style = tag("style", Markup(Path(__file__).with_suffix(".css").read_text(encoding="utf-8")))
        head = tag("head", _HEAD, tag("title", f"{self._title}: {self._status}"), style)
        return f"<!doctype html>\n{tag('html', head, tag('body', body), lang='en')}\n"


def write_report(session: Session, path: str) -> None:
    """Write the page. An exception that is being handled is taken to be the one that ended the run."""
    Path(path).write_text(_Page(session, sys.exception()).render(), encoding="utf-8")
