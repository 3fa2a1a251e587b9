"""Running one job from its checked parts to its published output."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property

from mloop import fs
from mloop.base.errors import JobFailed, TaskError, full_disk
from mloop.base.options import Options
from mloop.core.failures import describe
from mloop.core.history import JobHistory
from mloop.core.identity import IdentityReducer
from mloop.core.partition import HashPartitioner, RangePartitioner
from mloop.core.plan import Plan
from mloop.core.records import Split
from mloop.core.report import PairsFile, Skipped
from mloop.core.skipping import too_many
from mloop.driver import listing, splits, writing
from mloop.driver.inputs import NOMINAL_RECORD, InputFiles
from mloop.driver.outcome import Outcome, Recipe, Stored
from mloop.driver.pinning import pinned
from mloop.driver.publish import output_for
from mloop.driver.request import Request
from mloop.driver.session import Session
from mloop.engines.base import Engine, Submission
from mloop.engines.registry import engine_for
from mloop.formats.codecs import codec_of
from mloop.formats.pairs import read_part
from mloop.formats.writer import Known
from mloop.fs.scratch import Scratch
from mloop.shipping import pickling
from mloop.shipping.pickling import sending


def plan_for(request: Request, inputs: InputFiles, engine: Engine) -> Plan:
    options = request.options
    return Plan(
        sources=inputs.sources,
        reducers=(options.reducers or splits.default_reducers(inputs.size)) if request.shuffles else 0,
        partitioner=request.partitioner or HashPartitioner(),
        reducer=request.reducer or IdentityReducer(),
        combiner=request.combiner,
        value_order=request.value_order,
        outputs=dict.fromkeys(name for name in request.outputs if name not in request.copied),
        params=request.params,
        memory=engine.options.memory,
        skip_bad_records=options.skip_bad_records,
        retries=options.crash_attempts > 1,
        compress_blocks=engine.compress_blocks,
        compiles=not options.no_compile and options.workers != 0,
        input_size=inputs.size,
        slots=engine.slots,
    )


class Driver:
    """Takes one request to its published output."""

    def __init__(self, request: Request, session: Session, cancelled: threading.Event) -> None:
        self.request = request = pinned(request, session)
        self._session = session
        self._cancelled = cancelled
        self._engine = engine_for(request.options)
        if request.internal and request.output is not None:
            parts = (part for earlier in request.earlier for part in earlier.parts)
            self._engine = self._engine.for_light_work(sum(part.size for part in parts))
        self.inputs = InputFiles(request.mapped, session, request.listings)
        writing.check_writers(request)
        session.read.update([file.location for file in self.inputs.listed], request.files)

    @cached_property
    def _known(self) -> Known:
        return writing.known_before(self.request, self.inputs.listed, self._engine.options.memory)

    def again(self) -> "Driver":
        """Return a driver that only computes the records once more."""
        request = replace(self.request, output=None, internal=True)
        return Driver(request, self._session, self._cancelled)

    def run(self, keep: Callable[[Scratch], None] | None = None) -> Outcome:
        """`keep` is shown the folder for the result's records while it is still empty."""
        request, engine = self.request, self._engine
        output = None
        if request.output is not None:
            output = output_for(request.output, request.options, list(self._session.read))
        with ExitStack() as cleanup, self._recorded(request.name, request.internal) as history:
            history.follows = [outcome.history for outcome in request.earlier]
            history.skipped_files = listing.skipped(request.listings.values())
            placed, kept = engine.scratch(), engine.scratch()
            cleanup.callback(placed.remove)
            if keep:
                keep(kept)
            cleanup.callback(lambda: history.failure and kept.remove())
            self.inputs.place(engine, placed)
            plan = plan_for(request, self.inputs, engine)
            if request.total_order and plan.reducers > 1:
                plan = replace(plan, partitioner=self._range_partitioner(plan))
            plan = replace(plan, pairs_folder=kept.path if request.keep_pairs else None)
            directory = request.output
            if output:
                cleanup.callback(output.discard)
                directory = output.stage()
            if directory:
                writer, named = (
                    writing.own_writer(request, self._known),
                    writing.named_writers(request, self._known),
                )
                plan = replace(plan, writer=writer, outputs=named)
            tasks = self.inputs.splits(engine, combining=bool(plan.combiner))
            definitions = self._submit(engine, plan, tasks, directory, history)
            listing.check_unchanged([*self.inputs.listed, *request.watched], request.listings)
            skipped = self._skipped(history)
            if output and directory:
                self._finish(directory, history)
                output.publish(skipped)
        if 0 < history.statistics.get("uncounted_records", 0) == history.statistics.get("map_output_records"):
            self._session.warn("mloop.Count ignores None, and every value was None. Yield 1 to count records")
        records = history.statistics.get("output_records", 0)
        size = max(records * NOMINAL_RECORD, min(self.inputs.size, records << 16))
        return self.outcome(history, Stored(_parts(history), kept), size, definitions, skipped)

    def _finish(self, directory: str, history: JobHistory) -> None:
        """Bring the committed parts into their final form, and add the named outputs that are copied."""
        request = self.request
        writing.own_writer(request, writing.known_after(self._known, history)).finish(directory)
        for name, writer in writing.named_writers(request, self._known).items():
            writer.finish(f"{directory}/_{name}")
        for name in request.copied:
            copying = replace(
                request,
                inputs=[replace(given, output=None) for given in request.inputs if given.output == name],
                options=replace(request.options, **Options().only("output")),
                writer=request.outputs[name],
                outputs={},
                output=f"{directory}/_{name}",
            )
            Driver(copying, self._session, self._cancelled).run()
            fs.remove(f"{copying.output}/_SUCCESS")

    def outcome(
        self,
        history: JobHistory,
        data: Stored | Recipe,
        size: int,
        definitions: frozenset[pickling.Definition],
        skipped: Sequence[Skipped],
    ) -> Outcome:
        request = self.request
        if isinstance(data, Stored):
            reports = [*history.map_reports, *history.reduce_reports]
            named = {n: [r.named_pairs[n] for r in reports if n in r.named_pairs] for n in request.outputs}
            data = data._replace(named=named)
        writers = [request.options.output_format or request.writer, *request.outputs.values()]
        return Outcome(
            history=history,
            options=replace(request.options, memory=self._engine.options.memory),
            data=data,
            interleaved=request.shuffles and not request.total_order,
            textual=request.textual,
            writer=request.writer,
            params=request.params,
            files=request.files if any(map(callable, writers)) else (),
            size=size,
            definitions=definitions,
            skipped=skipped,
            known=writing.known_after(self._known, history),
            outputs=request.outputs,
        )

    @contextmanager
    def _recorded(self, name: str, internal: bool) -> Iterator[JobHistory]:
        history = self._session.begin(name, self.request.options.engine, internal)
        try:
            try:
                yield history
            except TaskError as error:
                raise JobFailed(describe(error, "").explain(name)) from None
            except OSError as error:
                raise JobFailed(full_disk(error, "the scratch or output folder") or str(error)) from error
        except BaseException as error:
            history.failure = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
            raise
        finally:
            history.ended = time.time()

    def _submit(
        self, engine: Engine, plan: Plan, tasks: list[Split], directory: str | None, history: JobHistory
    ) -> frozenset[pickling.Definition]:
        """Run a plan, and return the definitions that travelled with it."""
        assert self.request.snapshot
        with sending():
            payload, needs = self.request.snapshot.dumps(plan, self.inputs.definitions, self.request.files)
        history.split_sizes = [sum(span.size for span in split) for split in tasks]
        largest = 2 * engine.split_size(sum(history.split_sizes))
        history.unsplittable = [
            r.file.path
            for split in tasks
            for r in split
            if r.end is None and (r.size > largest or (len(tasks) < engine.slots and codec_of(r.file.path)))
        ]
        history.reducers, history.slots, history.has_combiner = (
            plan.reducers,
            engine.slots,
            bool(plan.combiner),
        )
        engine.run(Submission(plan, payload, needs, tasks, directory, history, self._cancelled))
        return needs.definitions

    def _range_partitioner(self, plan: Plan) -> RangePartitioner:
        from mloop.driver import sampling

        sources, ranges = sampling.sample(plan.sources, self.inputs.files, plan.reducers)
        size = splits.weight(span.file._replace(size=span.size) for span in ranges)
        engine = self._engine.for_light_work(size)
        scratch = engine.scratch()
        sampler = replace(plan, sources=sources, reducers=0, pairs_folder=scratch.path)
        with self._recorded(f"sampling for {self.request.name}", internal=True) as history:
            self._submit(engine, sampler, splits.pack(ranges, engine.split_size(size)) or [()], None, history)
        batches = (batch for part in _parts(history) for batch in read_part(part))
        return RangePartitioner(sampling.bounds(batches, plan.reducers))

    def _skipped(self, history: JobHistory) -> list[Skipped]:
        own = [record for report in history.map_reports for record in report.skipped]
        if len(own) > (limit := self.request.options.skip_bad_records):
            raise JobFailed(
                f"{too_many(limit)}. The first one too many is at {own[limit].place}:\n{own[limit].error}"
            )
        earlier = {id(record): record for outcome in self.request.earlier for record in outcome.skipped}
        return [*earlier.values(), *own]


def run_job(request: Request, session: Session, cancelled: threading.Event) -> Outcome:
    if session.run_instead:
        return session.run_instead(request)
    if session.checkpoints:
        return session.checkpoints.run(request, cancelled)
    return Driver(request, session, cancelled).run()


def _parts(history: JobHistory) -> list[PairsFile]:
    return [report.pairs for report in history.last_reports if report.pairs]
