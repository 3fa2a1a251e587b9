"""A Spark task's side: it hands its attempt to a worker of the local engine, and its blocks to Spark.

Spark keeps its Python processes from one task to the next, and each keeps its worker.
"""

import functools
import gc
import os
import pickle
import queue
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from pyspark import TaskContext

from mloop.base.errors import Refused, TaskError
from mloop.base.folders import cache_folder
from mloop.core.failures import Failure
from mloop.core.history import Phase
from mloop.engines import notices
from mloop.engines.local.process import ProcessSlot
from mloop.engines.slots import Assignment, Progress, Success
from mloop.engines.spark import bootstrap, depot, pieces
from mloop.engines.spark.messages import Ended, Order, Running
from mloop.fs import hadoop_site
from mloop.shipping.payload import Payload
from mloop.shipping.variables import temporarily

_PROGRESS_SECONDS = 2.0
# Time for the driver to stop the job, before Spark would try a hopeless task again.
_LAST_WORD_SECONDS = 1.5

IMPORTED = ("code", "mloop", "runtime", "compiler", "packages")

Folders = Mapping[str, str]


class _Worker(ProcessSlot):
    """Keeps a job's scratch folder until the next job comes, since no task knows that it is the last."""

    _token = ""

    def folder_for(self, token: str) -> str:
        if token != self._token:
            self.forget(self._token)
            self._token = token
        return self.scratch(token)


@functools.cache
def _slot() -> _Worker:
    # PySpark collects garbage after each task, and would search its own modules every time.
    gc.freeze()
    return _Worker()


_compiler = functools.cache(bootstrap.compiler_version)


@functools.cache
def _has_cache() -> bool:
    """YARN gives a container a home that it cannot write in, where each job would compile its code anew."""
    try:
        return os.access(cache_folder("native"), os.W_OK)
    except Refused:
        return False


def _on_node(order: Order, folders: Folders, path: Sequence[str], own: Mapping[str, str]) -> Payload:
    """Return the payload with what only the node knows: where its layers are, and its `own` variables."""
    shipped = [folders[role] for role in IMPORTED if role in folders]
    # A worker lists every archive on its path for each job, and Spark's jar has thousands of files.
    path = [entry for entry in path if not entry.endswith(".jar")]
    first = next((at for at, entry in enumerate(path) if entry.endswith("-packages")), len(path))
    return order.payload._replace(
        layers=folders,
        # Another version, once imported, would keep out the one that a large job brings.
        prepares=bool(order.compiler) and ("compiler" in folders or order.compiler == _compiler()),
        path=[*path[:first], *shipped, *path[first:]],
        environment={**own, "PYTHONPATH": os.pathsep.join(shipped), **order.payload.environment},
        moved={file: f"{folders.get('stages')}/{os.path.basename(file)}" for file in order.stage_files},
    )


class _Relay(ExitStack):
    def __init__(self, order: bytes, folders: Folders, path: Sequence[str]) -> None:
        super().__init__()
        self.order: Order = pickle.loads(order)
        self._payload = self.order.payload
        # Spark removes its folders when the executor ends, however it ends.
        own = {"TMPDIR": (local := os.environ["SPARK_LOCAL_DIRS"].split(",")[0])}
        with temporarily(own):
            self.scratch = _slot().folder_for(self._payload.token)
        if not folders:
            own.clear()
        elif not _has_cache():
            own["MLOOP_CACHE"] = f"{local}/mloop-cache"
        if hadoop := self.order.hadoop:
            Path(self.scratch, "core-site.xml").write_bytes(hadoop_site.to_xml(hadoop))
            own["HADOOP_CONF_DIR"] = self.scratch
            if user := hadoop.get("mapreduce.job.user.name"):
                own["HADOOP_USER_NAME"] = user
        if offer := self.order.offer:
            with temporarily(own):
                folders = {**folders, **depot.fetch(offer, f"{local}/mloop-depot")}
        if folders:
            self._payload = _on_node(self.order, folders, path, own)
        self.enter_context(temporarily(own))

    def run(self, phase: Phase, assignment: Assignment) -> tuple[Success, Ended]:
        """Raise if the attempt fails, unless the task has attempts left that Spark would not start."""
        order, context = self.order, TaskContext.get()
        assert context
        number = context.attemptNumber()
        while True:
            name = f"{phase}-{assignment.task}-{context.taskAttemptId()}-{number}"
            directory = order.attempts and f"{order.attempts}/{name}"
            started = time.time()
            outcome = self._attempt(phase, assignment._replace(number=number, directory=directory))
            worker = f"{socket.gethostname()}, process {os.getpid()}"
            ended = functools.partial(
                Ended, phase, assignment.task, number, worker, started, time.time(), _compiler()
            )
            if isinstance(outcome, Success):
                return outcome, ended(outcome.report)
            notices.post(order.notices, ended(outcome))
            number += 1
            if number >= (order.tries.crash_attempts if outcome.crashed else order.tries.error_attempts):
                time.sleep(_LAST_WORD_SECONDS)
            elif number >= order.spark_tries:
                continue
            raise TaskError(outcome.explain(f"{phase} task {assignment.task}"))

    def _attempt(self, phase: Phase, assignment: Assignment) -> Success | Failure:
        news: queue.SimpleQueue[Progress | Success | Failure] = queue.SimpleQueue()
        _slot().start(self._payload, assignment, news.put)
        due, latest = time.monotonic() + _PROGRESS_SECONDS / 2, None
        while True:
            try:
                message = news.get(timeout=max(0.0, due - time.monotonic()) if latest else None)
            except queue.Empty:
                assert latest
                notices.post(self.order.notices, Running(phase, assignment.task, *latest))
                due, latest = time.monotonic() + _PROGRESS_SECONDS, None
                continue
            if not isinstance(message, Progress):
                return message
            latest = message


def run_map(
    order: bytes, folders: Folders, path: Sequence[str], index: int, splits: Iterator[bytes]
) -> Iterator[bytes]:
    """Yield a partition's number before each piece or, if there is no shuffle, only how the task ended."""
    (split,) = splits
    with _Relay(order, folders, path) as relay:
        success, ended = relay.run("map", Assignment(index, 0, "", pickle.loads(split)))
        relay.callback(os.remove, success.path)
        if not relay.order.shuffles:
            yield pickle.dumps(ended)
            return
        for partition, piece in pieces.cut(index, success.path, success.extents):
            yield from (partition.to_bytes(8), piece)
        yield from (bytes(8), pieces.of_report(pickle.dumps(ended)))


def run_reduce(
    order: bytes, folders: Folders, path: Sequence[str], index: int, shuffled: Iterator[bytes]
) -> Iterator[bytes]:
    """Yield how the task ended. The first one also yields that of each map."""
    with _Relay(order, folders, path) as relay:
        segments, reports = pieces.join(shuffled, file := f"{relay.scratch}/partition")
        relay.callback(os.remove, file)
        yield pickle.dumps(relay.run("reduce", Assignment(index, 0, "", None, segments))[1])
        yield from reports
