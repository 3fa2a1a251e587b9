"""A bar for each running job on a terminal, and a line now and then anywhere else."""

import sys
import threading
import time
from collections.abc import Iterator
from datetime import timedelta

from mloop.core.history import JobHistory
from mloop.driver.session import Session
from mloop.watching import units

# A job that ends sooner shows nothing, and does not pay for importing the bar.
_FIRST_SECONDS = 0.5
_BAR_SECONDS = 0.1
_LINE_SECONDS = 5.0


class ProgressDisplay:
    """Reads the session's histories from a thread of its own, until `close`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._closed = threading.Event()
        self._phase_starts: dict[tuple[int, str], tuple[float, float]] = {}
        self._shown_attempts: set[int] = set()
        options = session.options
        show = self._bars if sys.stderr.isatty() else self._lines
        self._thread = threading.Thread(target=show, name="mloop progress", daemon=True)
        # Without workers, progress would be drawn over a debugger's prompt.
        if not options.quiet and options.workers != 0:
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()
        self._show_attempts()

    def _running(self) -> list[JobHistory]:
        return [job for job in self._session.jobs if job.ended is None and job.split_sizes]

    def _figures(self, job: JobHistory) -> Iterator[str]:
        """Yield the bytes, the rate, the time left and the status."""
        phase, done, now = job.phase, job.done, time.time()
        total = sum(job.split_sizes)
        if phase == "reduce":
            total = sum(report.statistics.get("shuffled_bytes", 0) for report in job.map_reports)
        first_seen = (job.started, 0.0) if phase == "map" else (now, done)
        since, done_then = self._phase_starts.setdefault((id(job), phase), first_seen)
        if total:
            yield f"{units.size(done * total)} of {units.size(total)}"
        if done > done_then and now > since:
            speed = (done - done_then) / (now - since)
            if total:
                yield f"{units.size(speed * total)}/s"
            yield f"{timedelta(seconds=round((1 - done) / speed))} left"
        if job.status:
            yield units.printable(job.status[:200])

    def _show_attempts(self) -> None:
        if not self._session.options.verbose:
            return
        for job in self._session.jobs:
            for attempt in job.attempts:
                if attempt.ended and attempt.outcome != "running" and id(attempt) not in self._shown_attempts:
                    self._shown_attempts.add(id(attempt))
                    self._session.tell(
                        f"{job.name}: {attempt.task}, attempt {attempt.number}, {attempt.outcome} on "
                        f"{attempt.worker} after {units.duration(attempt.ended - attempt.started)}"
                    )

    def _lines(self) -> None:
        shown: dict[tuple[int, str], float] = {}
        while not self._closed.wait(2 * _FIRST_SECONDS):
            self._show_attempts()
            for job in self._running():
                key, figures = (id(job), job.phase), ", ".join([f"{job.done:.0%}", *self._figures(job)])
                # Longer and longer pauses keep the log of a long job short.
                if time.time() - shown.get(key, 0) >= max(_LINE_SECONDS, job.seconds / 20):
                    shown[key] = time.time()
                    self._session.tell(f"{units.printable(job.name)}: {job.phase} {figures}")

    def _bars(self) -> None:
        if self._closed.wait(_FIRST_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

        bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(24),
            TaskProgressColumn(),
            TextColumn("{task.fields[figures]}", markup=False),
            console=Console(file=sys.stderr),
            transient=True,
            auto_refresh=False,
            redirect_stdout=sys.stdout.isatty(),
        )
        rows: dict[int, TaskID] = {}
        with bars:
            while not self._closed.wait(_BAR_SECONDS):
                self._show_attempts()
                running = {id(job): job for job in self._running()}
                for gone in rows.keys() - running.keys():
                    bars.remove_task(rows.pop(gone))
                for key, job in running.items():
                    if key not in rows:
                        rows[key] = bars.add_task("", total=1.0, figures="")
                    bars.update(
                        rows[key],
                        description=f"{units.printable(job.name)} {job.phase}",
                        completed=min(job.done, 0.999),
                        figures="  ".join(self._figures(job)),
                    )
                bars.refresh()
