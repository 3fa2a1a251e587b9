"""Runs Hadoop's own `mapred pipes` client, and follows the job through its log."""

import contextlib
import os
import queue
import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mloop.engines.hadoop import guard
from mloop.fs import hadoop_site

_QUIET_SECONDS = 0.2

# The user's log4j settings could hide or reshape the lines that are read here.
_LOG4J = """log4j.rootLogger=WARN,console
log4j.logger.org.apache.hadoop.mapreduce.Job=INFO
log4j.logger.org.apache.hadoop.mapreduce.JobSubmitter=INFO
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=log: %m%n
"""
_ROUTINE = re.compile(
    "number of splits|(with|Submitting) tokens|Running job|Cleaning up|uber mode|Counters: "
    "|native-hadoop|job jar|^log4j:|^Last \\d+ bytes of"
)


class Submitted(NamedTuple):
    url: str


class JobProgress(NamedTuple):
    maps: float
    reduces: float


class AttemptFailed(NamedTuple):
    attempt: str
    diagnostics: str


Event = Submitted | JobProgress | AttemptFailed


class LogReader:
    """Turns the client's lines into events."""

    def __init__(self) -> None:
        self.submitted = False
        self._recent: deque[str] = deque(maxlen=12)
        self._failed: str | None = None
        self._diagnostics: list[str] = []

    def feed(self, line: str) -> Iterator[Event]:
        if self._failed and not line.startswith("log: "):
            self._diagnostics.append(line)
            return
        yield from self.flush()
        if match := re.search(r"The url to track the job: (\S+)", line):
            self.submitted = True
            yield Submitted(match[1])
        elif match := re.search(r" map (\d+)% reduce (\d+)%", line):
            yield JobProgress(int(match[1]) / 100, int(match[2]) / 100)
        elif match := re.search(r"Task Id : (attempt_\w+), Status : FAILED", line):
            self._failed = match[1]
        elif line.strip() and not line.startswith("\t") and not _ROUTINE.search(line):
            self._recent.append(line.removeprefix("log: "))

    def flush(self) -> Iterator[Event]:
        """End a failed attempt's diagnostics, which nothing marks but the next line or silence."""
        if self._failed and self._diagnostics:
            yield AttemptFailed(self._failed, "\n".join(self._diagnostics).strip())
            self._failed, self._diagnostics = None, []

    def complaint(self) -> str:
        """Return what the client said of its failure, without Java's stack frames and counters."""
        return "\n".join(self._recent)


class PipesClient:
    """One submitted job. Leaving the `with` block kills the job unless it has finished."""

    def __init__(self, settings: dict[str, str], folder: Path) -> None:
        """`folder` is local scratch. Settings go through a file, so that no value needs quoting."""
        (folder / "job.xml").write_bytes(hadoop_site.to_xml(settings))
        (folder / "log4j.properties").write_text(_LOG4J)
        options = f"-Dlog4j.configuration={(folder / 'log4j.properties').as_uri()} -XX:TieredStopAtLevel=1"
        environment = hadoop_site.tools_environment() | {
            "HADOOP_CLIENT_OPTS": f"{options} {os.environ.get('HADOOP_CLIENT_OPTS', '')}",
        }
        mapred = [str(hadoop_site.mapred_command()), "pipes", "-conf", str(folder / "job.xml")]
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", guard.__file__, *mapred],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # Out of Ctrl-C's reach.
        )
        self.log = LogReader()
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self._guard.stdout
        with self._guard.stdout as lines:
            for line in lines:
                if line.startswith(guard.NOT_KILLED):
                    print(line, end="", file=sys.stderr)
                else:
                    self._lines.put(line.rstrip("\n"))
        self._lines.put(None)

    def events(self) -> Iterator[Event | None]:
        """Yield events until the client ends, and None whenever it is quiet for a moment."""
        while True:
            try:
                line = self._lines.get(timeout=_QUIET_SECONDS)
            except queue.Empty:
                yield from self.log.flush()
                yield None
                continue
            if line is None:
                yield from self.log.flush()
                return
            yield from self.log.feed(line)

    def succeeded(self) -> bool:
        return self._guard.wait() == 0

    def __enter__(self) -> "PipesClient":
        return self

    def __exit__(self, *_: object) -> None:
        assert self._guard.stdin
        with contextlib.suppress(BrokenPipeError), self._guard.stdin as order:
            order.write("kill")
        self._guard.wait()
        self._reader.join()
