"""One job as Spark sees it: a task for each split, a shuffle of opaque pieces, and a task for each reduce."""

import functools
import pickle
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from py4j.protocol import Py4JError
from pyspark import RDD
from pyspark.serializers import NoOpSerializer

from mloop import fs
from mloop.base.errors import JobFailed
from mloop.base.options import Options
from mloop.core.failures import Failure
from mloop.core.history import AttemptRecord
from mloop.core.records import Split
from mloop.engines import notices
from mloop.engines.base import Submission
from mloop.engines.hadoop.splits import bytes_of
from mloop.engines.retries import Retries
from mloop.engines.spark.application import Application, java_complaint
from mloop.engines.spark.messages import Ended, Running
from mloop.fs.hdfs import on_hdfs

# Each look costs dozens of calls, which a small job should end without.
_POLL_SECONDS = 0.5
_STOP_SECONDS = 10
_PATIENCE_SECONDS = 45
# Spark may take this long to show that a task has started.
_LAG_SECONDS = 2
_WAITING = "waiting for an executor"
# Less than this crosses the network sooner than its hosts are looked up and waited for.
_NEAR_BYTES = 1 << 20


@functools.cache
def _names(host: str) -> set[str]:
    """HDFS may know a node by its address, where YARN and Spark go by the name of that address."""
    try:
        return {host, socket.getnameinfo((host, 0), 0)[0]}
    except socket.gaierror:  # It is a name already.
        return {host}


class SparkJob:
    def __init__(
        self, application: Application, submission: Submission, options: Options, folder: str
    ) -> None:
        """`folder` is for notices."""
        self._context: Any = application.context
        self._is_local = application.is_local
        self._compilers = application.compilers
        self._submission = submission
        self._history = submission.history
        self._group = f"mloop-{submission.payload.token}"
        self._folder = folder
        self._retries = Retries(options, submission.history)
        self._partial: dict[tuple[str, int], float] = {}
        self._started = time.monotonic()
        self._idle_since: float | None = self._started

    def run(self, call: Callable[..., Any], order: bytes) -> None:
        """`call` is `bootstrap.call` with its layers and path."""
        results: Future[list[bytes]] = Future()

        def collect() -> None:
            try:
                self._context.setJobGroup(self._group, self._history.name)
                results.set_result(self._tasks(call, order).collect())
            except BaseException as error:
                results.set_exception(error)

        threading.Thread(target=collect, name="mloop spark job", daemon=True).start()
        try:
            while not wait([results], _POLL_SECONDS).done:
                if self._submission.cancelled.is_set():
                    raise JobFailed("the job was cancelled")
                self._read_notices()
                self._show_progress()
            self._read_notices()
            endings: list[Ended] = sorted(map(pickle.loads, results.result()), key=lambda ended: ended[:2])
        except Py4JError as error:
            self._stop(results)
            raise JobFailed(f"Spark gave up: {java_complaint(error)}") from None
        except BaseException:
            self._stop(results)
            raise
        for ended in endings:
            self._record(ended)

    def _tasks(self, call: Callable[..., Any], order: bytes) -> "RDD[bytes]":
        """Records are bytes throughout, where PySpark's own shuffle would hold a thousand in memory."""
        context, jvm = self._context, self._context._jvm

        def through(name: str, rdd: Any) -> Any:
            tasks = RDD(rdd, context, NoOpSerializer()).mapPartitionsWithIndex(partial(call, name, order))
            tasks._bypass_serializer = True  # type: ignore[attr-defined]
            return tasks

        maps = through("run_map", self._splits())
        if reducers := self._submission.plan.reducers:
            pairs = jvm.PairwiseRDD(maps._jrdd.rdd()).asJavaPairRDD()
            shuffled = jvm.PythonRDD.valueOfPair(pairs.partitionBy(jvm.PythonPartitioner(reducers, 0)))
            return through("run_reduce", shuffled)  # type: ignore[no-any-return]
        return maps  # type: ignore[no-any-return]

    def _splits(self) -> Any:
        """Return the JVM's RDD with one split in each partition, which prefers the hosts of its blocks."""
        context, jvm = self._context, self._context._jvm
        sequence = jvm.PythonUtils.toSeq
        splits = self._submission.splits
        pickled = [bytearray(pickle.dumps(split)) for split in splits]
        hosts = [self._hosts(split) for split in splits]
        if not any(hosts):
            return context._jsc.parallelize(pickled, len(pickled))
        placed = [jvm.scala.Tuple2(split, sequence(near)) for split, near in zip(pickled, hosts, strict=True)]
        tag = context._jsc.emptyRDD().classTag()
        return context._jsc.sc().makeRDD(sequence(placed), tag).toJavaRDD()

    def _hosts(self, split: Split) -> Sequence[str]:
        near = bytes_of(split)
        if self._is_local or near is None or near.length < _NEAR_BYTES or not on_hdfs(near.path):
            return []
        path = getattr(self._context._jvm, "org.apache.hadoop.fs.Path")(fs.qualify(near.path))
        system = path.getFileSystem(self._context._jsc.hadoopConfiguration())
        blocks = system.getFileBlockLocations(path, near.start + near.length // 2, 1)
        return [name for block in blocks for host in block.getHosts() for name in _names(host)]

    def _read_notices(self) -> None:
        for notice in notices.collect(self._folder):
            if isinstance(notice, Running):
                self._partial[notice[:2]] = notice.done
                self._history.status = notice.status or self._history.status
            else:
                self._record(notice)

    def _record(self, ended: Ended) -> None:
        *about, _, outcome = ended
        self._compilers.add(ended.compiler)
        record, history = AttemptRecord(*about), self._history  # type: ignore[arg-type]
        history.attempts.append(record)
        if isinstance(outcome, Failure):
            self._retries.failed(record, outcome)
        else:
            record.outcome = "succeeded"
            (history.map_reports if ended.phase == "map" else history.reduce_reports).append(ended.outcome)  # type: ignore[arg-type]

    def _stages(self) -> list[Any]:
        tracker = self._context.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(self._group)))
        return list(
            filter(None, map(tracker.getStageInfo, sorted(id for job in jobs for id in job.stageIds)))
        )

    def _show_progress(self) -> None:
        history, stages = self._history, self._stages()
        if begun := [stage for stage in stages if stage.numActiveTasks or stage.numCompletedTasks]:
            stage, self._idle_since = begun[-1], None
            if history.status == _WAITING:
                history.status = ""
            history.phase = "map" if stage is stages[0] else "reduce"
            # The latest tasks to report are taken for those that still run.
            shares = [done for (phase, _), done in self._partial.items() if phase == history.phase]
            running = sum(shares[len(shares) - stage.numActiveTasks :]) if stage.numActiveTasks else 0
            history.done = min(1.0, (stage.numCompletedTasks + running) / stage.numTasks)
            return
        if time.monotonic() > self._started + _LAG_SECONDS:
            history.status = history.status or _WAITING
        if self._idle_since and time.monotonic() > self._idle_since + _PATIENCE_SECONDS:
            self._idle_since = None
            history.tell("Spark has no executor for the job yet. Has the cluster free cores and memory?")

    def _stop(self, results: "Future[list[bytes]]") -> None:
        """End the job's tasks, and wait for them, so that none writes into folders that are being removed."""
        deadline = time.monotonic() + _STOP_SECONDS
        try:
            while time.monotonic() < deadline:
                self._context.cancelJobGroup(self._group)
                if wait([results], _POLL_SECONDS).done and not any(s.numActiveTasks for s in self._stages()):
                    return
                time.sleep(_POLL_SECONDS / 10)
        except (Py4JError, ConnectionError, AttributeError):
            pass  # Spark itself has ended, and its tasks with it.
