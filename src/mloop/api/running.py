"""Settling what one call of `Job.run` or `Job.submit` means, and starting it.

An argument of the call beats one of the `Job`, which beats the command line.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mloop.api.inputs import Inputs, Items, Read
from mloop.api.parts import Parts
from mloop.api.pending import Pending
from mloop.api.result import Result
from mloop.base.errors import Refused
from mloop.base.importing import collector_paused
from mloop.base.options import Options
from mloop.core import context
from mloop.driver import session as sessions
from mloop.driver.session import Session
from mloop.engines.registry import engine_for, refuse_unused
from mloop.shipping.side_files import side_files
from mloop.watching import watched

if TYPE_CHECKING:
    from types import FrameType

    from mloop.driver.outcome import Outcome
    from mloop.driver.request import Input


def _flatten(inputs: Inputs, format: Any = None, mapper: Any = None) -> Iterator[Read]:
    """Yield each path, `Items` or `Result` with the format and mapper that `mloop.read` gave it."""
    if isinstance(inputs, Read):
        yield from _flatten(inputs.inputs, inputs.format or format, inputs.mapper or mapper)
    elif isinstance(inputs, str | os.PathLike):
        yield Read(os.fspath(inputs), format, mapper)
    elif isinstance(inputs, Items | Result):
        yield Read(inputs, format, mapper)
    elif (
        isinstance(inputs, Iterable)
        and not isinstance(inputs, bytes | Mapping)
        and not hasattr(inputs, "columns")
    ):
        for one in inputs:
            yield from _flatten(one, format, mapper)
    else:
        given = f"a {type(inputs).__name__}" if hasattr(inputs, "columns") else f"{inputs!r:.80}"
        raise Refused(f"an input is a path, a URL or a result, not {given}; wrap data in mloop.items(...)")


def _format(read: Read, job: Parts) -> Any:
    """Pairs that have a mapper of their own do not need the reader that the job's mapper does."""
    if read.mapper and not isinstance(read.inputs, str) and getattr(job.reader, "required", False):
        return read.format or "text"
    return read.format


def _name(job: Parts) -> str:
    parts = [getattr(part, "__name__", "") for part in (job.mapper, job.reducer)]
    return job.name or "/".join(part for part in parts if part and part != "<lambda>") or "job"


def _input(read: Read, job: Parts, session: Session, given: Mapping[str, Any]) -> Input:
    """An earlier result may not be ready, so `start` fills in its origin later."""
    from mloop.api.stages import input_mapper
    from mloop.driver.request import Input

    inputs = read.inputs
    options = session.defaults(inputs).updated({"input_format": job.reader}).updated(given)
    format = _format(read, job) or options.input_format
    if isinstance(inputs, Items) and getattr(format, "required", False):
        raise Refused("the job has a reader of its own, which needs files and cannot read mloop.items")
    origin = inputs if isinstance(inputs, str) else inputs.values if isinstance(inputs, Items) else ()
    return Input(origin, format, input_mapper(job, read.mapper), options)


def working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise Refused("the working directory has been removed; change to one that exists") from None


def start(
    job: Parts,
    inputs: Inputs,
    output: str | os.PathLike[str] | None = None,
    params: Mapping[str, Any] | None = None,
    files: Iterable[str | os.PathLike[str]] = (),
    given: Mapping[str, Any] = {},
    *,
    keep_pairs: bool = True,
    wait: bool = True,
    caller: FrameType | None = None,
) -> Result:
    """Turn a call into a request, and run that now or on a thread. `given` are the call's options."""
    if context.in_task():
        raise Refused("a task cannot run a job; start it from the driver, as in a workflow's main")
    working_directory()
    outer = sessions.current()
    options = (outer.defaults() if outer else Options()).updated({"reducers": job.reducers}).updated(given)
    refuse_unused(Options(engine=options.engine).updated(given))
    session = outer or Session(options)
    # Before the core is imported, so that a worker starts meanwhile.
    engine_for(options)
    with collector_paused():
        from mloop.api.stages import shuffle_stages
        from mloop.driver.pinning import detached
        from mloop.driver.request import Request
        from mloop.driver.run import run_job
        from mloop.driver.writing import check_outputs

    params = {**session.params, **(params or {})}
    own_files = [files] if isinstance(files, str | os.PathLike) else files
    paths = side_files([*session.files, *(os.fspath(path) for path in own_files)])
    job = job.completed(options, params, paths, session.warn)
    check_outputs(job.outputs)
    # The command line's number of reducers does not make a workflow's map-only jobs shuffle.
    if options.reducers is None and (job.reducer or job.total_order):
        options = replace(options, reducers=session.options.reducers)
    if not (reads := list(_flatten(inputs))):
        raise Refused("the job has no input")
    # Saving numbers the parts of named outputs afresh, and their names must not depend on how `main` ends.
    if session.publish_with and output is None and caller and not job.outputs:
        from mloop.api.tail_calls import ends_workflow

        # Its tasks write the output, which spares storing the records and a second job to save them.
        if ends_workflow(caller):
            (output, options), keep_pairs = session.publish_with(job.writer, options), False
    request = Request(
        name=_name(job),
        inputs=[_input(read, job, session, given) for read in reads],
        options=options,
        writer=job.writer,
        outputs=dict(job.outputs),
        params=params,
        files=paths,
        output=None if output is None else os.fspath(output),
        keep_pairs=keep_pairs,
        **vars(shuffle_stages(job, options.reducers)),
    )
    cancelled = threading.Event()

    def run() -> Outcome:
        ready = [
            replace(one, origin=read.inputs.as_input(one.format)) if isinstance(read.inputs, Result) else one
            for read, one in zip(reads, request.inputs, strict=True)
        ]
        with nullcontext() if outer else watched(session):
            return run_job(replace(request, inputs=ready), session, cancelled)

    if wait:
        return Result(run())
    # These two call the user's very objects, which must not change meanwhile.
    is_inline = options.workers == 0 or session.run_instead is not None
    if not is_inline:
        request = detached(request, session)
    pending = Pending(run, cancelled)
    if is_inline:
        pending.wait()
    return Result(pending)
