"""Running the core's map or reduce for the task that Hadoop describes."""

import errno
import math
import pickle
import posixpath
import re
import socket
import sys
import time
from collections.abc import Mapping
from dataclasses import replace

from mloop import fs
from mloop.base.errors import TaskError
from mloop.core.context import Attempt
from mloop.core.failures import Failure, describe
from mloop.core.map_task import run_map
from mloop.core.plan import Plan
from mloop.core.records import InputFile, Range, Split
from mloop.core.reduce_task import run_reduce
from mloop.core.report import TaskReport
from mloop.core.stages import Reader
from mloop.engines import notices
from mloop.engines.hadoop import protocol, shuffle
from mloop.engines.hadoop.connection import Connection
from mloop.engines.hadoop.messages import AttemptId, Built, Ended, Work
from mloop.engines.hadoop.protocol import FileSplit
from mloop.engines.hadoop.splits import split_number
from mloop.formats.encodings import Encoding
from mloop.fs import hdfs
from mloop.shipping.hosting import Hosted

_STATUS_SECONDS = 3
_PARAMETER = "mloop.param."


def run_attempt(connection: Connection, job: Work | Built, layers: Mapping[str, str], scratch: str) -> bool:
    """Run the task, report how it ended, and say whether it succeeded."""
    hdfs.configure(connection.conf)
    task = _Submitted(connection, job, scratch) if isinstance(job, Work) else _Stock(connection, job, scratch)
    outcome: TaskReport | Failure
    try:
        outcome = task.run(layers)
    except (Exception, SystemExit) as error:
        outcome = describe(error, scratch)
        outcome = outcome._replace(crashed=outcome.crashed or _is_the_clusters_fault(error))
        print(
            outcome.explain(f"{'map' if connection.is_map else 'reduce'} task {task.index}"), file=sys.stderr
        )
    task.report(outcome)
    return isinstance(outcome, TaskReport)


def _is_the_clusters_fault(error: BaseException | None) -> bool:
    while error:
        if isinstance(error, protocol.ProtocolError) or getattr(error, "errno", None) == errno.EIO:
            return True
        error = error.__cause__ or error.__context__
    return False


def _url(path: str) -> str:
    """Hadoop prints `hdfs:///a` as `hdfs:/a`."""
    return re.sub(r"^([a-z][a-z0-9+]+):/(?!/)", r"\1:///", path)


class _Task:
    """What a submitted job and a built one do alike."""

    def __init__(self, connection: Connection, scratch: str, encoding: tuple[str, str]) -> None:
        self.connection = connection
        self.conf = conf = connection.conf
        self.name = conf["mapreduce.task.attempt.id"]
        self.id = AttemptId.parse(self.name)
        self.index = self.id.task
        self.order = self.index.to_bytes(4)
        self.reducers = int(conf["mapreduce.job.reduces"])
        self.java_writes = conf.get("mapreduce.pipes.isjavarecordwriter", "").lower() == "true"
        self.directory = _url(conf.get("mapreduce.task.output.dir", ""))
        self.consumed: list[str] = []
        self._scratch = scratch
        self._encoding = Encoding(*encoding)

    def on_progress(self, done: float, status: str) -> None:
        self.connection.advance(done, status)

    def hadoops_split(self) -> FileSplit | None:
        """Return the split that Hadoop cut, if it is a range of one file, and take its place in the order."""
        split = protocol.file_split(self.connection.split)
        if split:
            # A directory's files come before a sibling whose name only starts with the directory's.
            split = split._replace(path=_url(split.path))
            self.order = (
                split.path.encode().replace(b"/", b"\1") + b"\0" + split.start.to_bytes(8) + self.order
            )
        return split

    def attempt(self) -> Attempt:
        directory = f"{self._scratch}/unused" if self.java_writes else self.directory
        return Attempt(self.index, self.id.number, directory, self._scratch, self.on_progress, shipped=True)

    def execute(self, plan: Plan, split: Split) -> TaskReport:
        connection, attempt = self.connection, self.attempt()
        if connection.java_reads or self.java_writes:
            from mloop.engines.hadoop.java_io import JavaReader, JavaWriter

            if connection.java_reads:
                reader = JavaReader(connection, self._encoding)
                plan = replace(plan, sources=[replace(source, reader=reader) for source in plan.sources])
            if self.java_writes:
                plan = replace(plan, writer=JavaWriter(connection))
        if not connection.is_map:
            blocks = shuffle.received(connection.reduce_items(), self.consumed)
            report = run_reduce(plan, blocks, attempt)
            # A reducer may end without asking for its input, and Java waits until it is taken.
            for _ in blocks:
                pass
            return report
        sender = shuffle.BlockSender(connection.send, self.order)
        report = run_map(plan, split, attempt, sender)
        if self.reducers:
            sender.sign(self.name)
        return report


class _Submitted(_Task):
    """A task of a job that MLoop's driver planned."""

    def __init__(self, connection: Connection, work: Work, scratch: str) -> None:
        super().__init__(connection, scratch, work.encoding)
        self._work = work
        self.directory = f"{work.attempts}/{self.name}"
        self._started = time.time()
        self._status = ""
        self._next_status = 0.0

    def on_progress(self, done: float, status: str) -> None:
        super().on_progress(done, status)
        if status != self._status and time.monotonic() > self._next_status:
            self._status, self._next_status = status, time.monotonic() + _STATUS_SECONDS
            notices.post(self._work.notices, status)

    def run(self, layers: Mapping[str, str]) -> TaskReport:
        split = self._split() if self.connection.is_map else ()
        job = Hosted(self._work.plan._replace(layers=layers))
        return job.attempt(self.attempt(), self.connection.is_map, lambda plan: self.execute(plan, split))

    def _split(self) -> Split:
        if not self.connection.java_reads:
            own = protocol.file_split(self.connection.split)
            assert own
            self.index = split_number(own)
            self.order = self.index.to_bytes(4)
            split: Split = pickle.loads(self._work.splits[self.index])
            return split
        files, cut = self._work.files, self.hadoops_split()
        path = cut.path if cut else "the input"
        # An input that only Hadoop can list is a folder or a pattern.
        within = (found for location, found in files.items() if path.startswith(location.rstrip("/") + "/"))
        rank, source, name = files.get(path) or (*next(within, (0, 0))[:2], path)
        self.order = rank.to_bytes(4) + self.order
        size = cut.length if cut else 0
        return (Range(InputFile(source, name, path, size), 0, None, size),)

    def report(self, outcome: TaskReport | Failure) -> None:
        consumed = [AttemptId.parse(name) for name in self.consumed]
        host = socket.gethostname()
        ended = Ended(self.id, self.index, self.order, host, self._started, time.time(), outcome, consumed)
        notices.post(self._work.notices, ended)


class _Stock(_Task):
    """A task of a built program, which stock `mapred pipes` planned."""

    def __init__(self, connection: Connection, built: Built, scratch: str) -> None:
        super().__init__(connection, scratch, built.encoding)
        self._built = built

    def run(self, layers: Mapping[str, str]) -> TaskReport:
        built = self._built
        for part, clash in (
            ("reader", built.own_reader and self.connection.java_reads),
            ("writer", built.own_writer and self.java_writes),
        ):
            if clash:
                raise TaskError(
                    f"the job has its own {part}; run it with -D hadoop.pipes.java.record{part}=false"
                )
        payload = built.shuffled_plan if self.reducers else built.map_only_plan
        # Each run of the program is a job of its own, with its own random numbers.
        job = Hosted(payload._replace(layers=layers), run=self.conf["mapreduce.job.id"])
        return job.attempt(self.attempt(), self.connection.is_map, self._run)

    def _run(self, plan: Plan) -> TaskReport:
        given = {
            name.removeprefix(_PARAMETER): v for name, v in self.conf.items() if name.startswith(_PARAMETER)
        }
        plan = replace(plan, reducers=self.reducers, params={**plan.params, **given})
        if not self.connection.is_map:
            return self.execute(plan, ())
        if not self.java_writes:
            self._check_output()
        return self.execute(plan, self._split(plan.sources[0].reader))

    def _check_output(self) -> None:
        """Without its own writer, Hadoop would write over an earlier job's output."""
        output = _url(self.conf["mapreduce.output.fileoutputformat.outputdir"])
        # A restarted job finds its own parts there.
        if self.conf.get("mapreduce.job.application.attempt.id", "1") == "1":
            times = {posixpath.basename(entry.path): entry.modified for entry in fs.ls(output)}
            started = times.pop("_temporary", math.inf)
            if any(modified < started for modified in times.values()):
                raise TaskError(f"output {output} already holds files; choose another")

    def _split(self, reader: Reader) -> Split:
        cut = self.hadoops_split()
        if self.connection.java_reads:
            path, size = (cut.path, cut.length) if cut else ("the input", 0)
            return (Range(InputFile(0, path, path, size), 0, None, size),)
        if cut is None:
            raise TaskError(
                "this InputFormat's splits are not ranges of files; use Hadoop's own record reader"
            )
        file = InputFile(0, cut.path, cut.path, fs.stat(cut.path).size)
        return ranges_in(cut, file, reader, int(self.conf["mapreduce.job.maps"]))

    def report(self, outcome: TaskReport | Failure) -> None:
        if isinstance(outcome, TaskReport) and self.connection.has_input:
            for number, (name, amount) in enumerate(outcome.counters.items()):
                self.connection.send(protocol.counter(number, "mloop", name, amount))


def ranges_in(cut: FileSplit, file: InputFile, reader: Reader, maps: int) -> Split:
    """Return the records that one of Hadoop's splits owns.

    Hadoop cuts at any byte, and a reader only where it can. So every task cuts the file into the same many
    pieces, and takes those whose share of the file starts in its split.
    """
    bounds = reader.split(file, 8 * maps) if cut.length < file.size else None
    if bounds is None or len(bounds) <= 2:
        return (Range(file, 0, None, file.size),) if cut.start == 0 else ()
    pieces = len(bounds) - 1
    first, last = (-(-at * pieces // file.size) for at in (cut.start, cut.start + cut.length))
    return (Range(file, bounds[first], bounds[last], cut.length),) if first < last else ()
