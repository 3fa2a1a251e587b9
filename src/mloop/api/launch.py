"""Settling what one call of `Job.run` or `Job.submit` means, and starting it.

An argument of the call beats one of the `Job`, which beats the command line.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mloop.api.inputs import Inputs, Items, Read
from mloop.api.job import Job, Path
from mloop.api.pending import Pending
from mloop.api.result import Result
from mloop.core import context
from mloop.driver import session as sessions
from mloop.driver.session import Session
from mloop.engines import engine_for
from mloop.errors import Refused
from mloop.options import Options
from mloop.watching import watched

if TYPE_CHECKING:
    from mloop.driver.inputs import Input
    from mloop.driver.outcome import Outcome
    from mloop.driver.request import Request


def _flatten(inputs: Inputs, format: Any = None, mapper: Any = None) -> Iterator[Read]:
    """Yield each path, `Items` or `Result` with the format and mapper that `mloop.read` gave it."""
    if isinstance(inputs, Read):
        yield from _flatten(inputs.inputs, inputs.format or format, inputs.mapper or mapper)
    elif isinstance(inputs, str | os.PathLike):
        yield Read(os.fspath(inputs), format, mapper)
    elif isinstance(inputs, Items | Result):
        yield Read(inputs, format, mapper)
    elif isinstance(inputs, Iterable) and not isinstance(inputs, bytes | Mapping):
        for one in inputs:
            yield from _flatten(one, format, mapper)
    else:
        raise Refused(
            f"an input is a path, a URL or a result, not {inputs!r:.80}; wrap data in mloop.items(...)"
        )


def _format(read: Read, job: Job) -> Any:
    """Pairs that have a mapper of their own do not need the reader that the job's mapper does."""
    if read.mapper and not isinstance(read.inputs, str) and getattr(job.reader, "required", False):
        return read.format or "text"
    return read.format


def _name(job: Job) -> str:
    parts = [getattr(part, "__name__", "") for part in (job.mapper, job.reducer)]
    return job.name or "/".join(part for part in parts if part and part != "<lambda>") or "job"


class Launch:
    def __init__(
        self,
        job: Job,
        inputs: Inputs,
        output: Path | None,
        params: Mapping[str, Any] | None,
        files: Iterable[Path],
        given: Mapping[str, Any],
        keep_pairs: bool = True,
    ) -> None:
        if context.in_task():
            raise Refused("a task cannot run a job; start it from the driver, as in a workflow's main")
        self._given = given
        self._outer = sessions.current()
        options = (self._outer.defaults() if self._outer else Options()).updated({"reducers": job.reducers})
        options = options.updated(given)
        if (options.java_reader or options.java_writer) and options.engine != "hadoop":
            raise Refused("--java-reader and --java-writer need --engine hadoop")
        self._session = session = self._outer or Session(options)
        # Before the core is imported, so that a worker starts meanwhile.
        engine_for(options)
        from mloop.api.stages import input_mapper, shuffle_stages
        from mloop.driver.request import Request, side_files

        params = {**session.params, **(params or {})}
        own_files = [files] if isinstance(files, str | os.PathLike) else files
        paths = side_files([*session.files, *(os.fspath(path) for path in own_files)])
        self._job = job = job.completed(options, params, paths, session.warn)
        # The command line's number of reducers does not make a workflow's map-only jobs shuffle.
        if options.reducers is None and (job.reducer or job.total_order):
            options = replace(options, reducers=session.options.reducers)
        self._reads = [
            Read(read.inputs, _format(read, job), input_mapper(job, read.mapper)) for read in _flatten(inputs)
        ]
        if not self._reads:
            raise Refused("the job has no input")
        self._request = Request(
            name=_name(job),
            inputs=[self._input(read) for read in self._reads],
            options=options,
            writer=job.writer,
            params=params,
            files=paths,
            output=None if output is None else os.fspath(output),
            keep_pairs=keep_pairs,
            **vars(shuffle_stages(job, options.reducers)),
        )
        self._cancelled = threading.Event()

    def _input(self, read: Read) -> Input:
        """An earlier result may not be ready, so `_run` fills in its origin."""
        from mloop.driver.inputs import Input

        given = read.inputs
        options = (
            self._session.defaults(given).updated({"input_format": self._job.reader}).updated(self._given)
        )
        format = read.format or options.input_format
        if isinstance(given, Items) and getattr(format, "required", False):
            raise Refused("the job has a reader of its own, which needs files and cannot read mloop.items")
        origin = given if isinstance(given, str) else given.values if isinstance(given, Items) else ()
        return Input(origin, format, read.mapper, options)

    def _run(self, request: Request) -> Outcome:
        from mloop.driver.run import run_job

        inputs = [
            replace(given, origin=read.inputs.as_input(given.format))
            if isinstance(read.inputs, Result)
            else given
            for read, given in zip(self._reads, request.inputs, strict=True)
        ]
        with ExitStack() as stack:
            if self._outer is None:
                stack.enter_context(watched(self._session))
            return run_job(replace(request, inputs=inputs), self._session, self._cancelled)

    def run(self) -> Result:
        return Result(self._run(self._request))

    def submit(self) -> Result:
        from mloop.driver.pinning import detached

        # These two call the user's very objects, which must not change meanwhile.
        waits = self._request.options.workers == 0 or self._session.run_instead is not None
        request = self._request if waits else detached(self._request, self._session)
        pending = Pending(lambda: self._run(request), self._cancelled)
        if waits:
            pending.wait()
        return Result(pending)
