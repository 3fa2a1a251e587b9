"""Keeping the finished steps of a workflow, so that `--resume` can go on after a failure.

A journal is a private folder with a record for each finished step, named by the step's fingerprint. It is
removed when the run succeeds, when the same command starts afresh, or after a week. A step's records are kept
only while the workflow holds its result; an earlier round of a loop keeps just its counters.
"""

import hashlib
import os
import pickle
import threading
import time
import weakref
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mloop import fs
from mloop.base.errors import Refused
from mloop.base.folders import cache_folder
from mloop.core.report import PairsFile, Skipped, TaskReport
from mloop.driver import used
from mloop.driver.listing import is_stream
from mloop.driver.outcome import Outcome, Recipe, Stored
from mloop.driver.request import Request
from mloop.driver.run import Driver
from mloop.driver.session import Session
from mloop.fs import journals, scratch
from mloop.fs.claims import Claim
from mloop.fs.scratch import Scratch
from mloop.shipping import fingerprint, generators, pickling, variables
from mloop.shipping.files import appearing_whole
from mloop.shipping.usage import Use

_KEPT_SECONDS = 7 * 24 * 3600
_RECORD = ".step"


class _Step(NamedTuple):
    parts: list[PairsFile]
    map_reports: list[TaskReport]
    reduce_reports: list[TaskReport]
    split_sizes: list[int]
    size: int
    skipped: list[Skipped]
    published: object
    """How the step's own output looked."""
    used: dict[Use, object]
    """The version of each file and variable that its tasks used."""


def _is_whole(parts: list[PairsFile]) -> bool:
    return all(fs.exists(part.path) and fs.stat(part.path).size == part.size for part in parts)


def _identity(name: str, step: _Step) -> str:
    """Return what later steps know a result by."""
    return hashlib.sha256(ascii((name, step.used)).encode()).hexdigest()


def _look(output: str | None) -> object:
    if output is None or not fs.exists(output):
        return None
    return [(os.path.basename(entry.path), entry.size, entry.modified) for entry in fs.ls(output)]


def _save(path: Path, value: object) -> None:
    with appearing_whole(path) as partial:
        partial.write_bytes(pickle.dumps(value))


def _repeat_random_numbers(folder: Path) -> None:
    """Let a program that has not seeded `random` draw what it did before, so that its steps are the same."""
    kept = folder / f"random{_RECORD}"
    if generators.PYTHON.getstate() == generators.UNSEEDED:
        if kept.exists():
            generators.PYTHON.setstate(pickle.loads(kept.read_bytes()))
        else:
            _save(kept, generators.UNSEEDED)


class Checkpoints:
    def __init__(self, journal: Claim, session: Session) -> None:
        self._journal = journal
        self._folder = Path(journal.path)
        self._session = session
        self._fingerprinter = fingerprint.Fingerprinter()
        self._times_run: Counter[str] = Counter()
        self._held: list[tuple[weakref.ref[Outcome], Scratch]] = []
        self._lock = threading.Lock()

    @staticmethod
    def open(command: object, resume: bool, session: Session) -> "Checkpoints | None":
        """Return the journal of a command. A run that cannot have one goes on without, unless it resumes."""
        try:
            root = cache_folder("resume")
            journals.sweep(root, _RECORD, _KEPT_SECONDS)
            name = hashlib.sha256(repr(command).encode()).hexdigest()[:24]
            journal = journals.begin(root, name, _RECORD, resume)
        except (OSError, Refused) as error:
            if resume:
                raise Refused(f"cannot resume: {error}") from None
            session.tell(f"this run keeps no steps for --resume: {error}")
            return None
        _repeat_random_numbers(Path(journal.path))
        return Checkpoints(journal, session)

    def close(self, succeeded: bool) -> None:
        finished = len(list(self._folder.glob("*-*" + _RECORD)))
        if succeeded or not finished:
            with suppress(OSError):
                scratch.clear(str(self._folder))
        else:
            self._session.tell(f"finished steps are kept ({finished}); add --resume to go on from there")
        self._journal.release()

    def run(self, request: Request, cancelled: threading.Event) -> Outcome:
        """Return a step's outcome from an earlier run, or else run it and record it."""
        driver = Driver(request, self._session, cancelled)
        request = driver.request
        origins = [self._origin(given.origin) for given in request.inputs]
        listed = [field for file in driver.inputs.listed for field in file]
        with self._lock:
            identity = self._fingerprinter.of((request.digest, origins, listed))
            # The same step twice in one run, as in a simulation, is two steps.
            self._times_run[identity] += 1
            name = f"{identity}-{self._times_run[identity]}"
        record = self._folder / (name + _RECORD)
        if record.exists():
            step: _Step = pickle.loads(record.read_bytes())
            assert request.snapshot
            if changed := used.first_change(step.used, request.snapshot):
                self._session.tell(f"{request.name} runs again, since {changed} has changed")
            elif step.published == _look(request.output):
                return self._reuse(driver, step, name)
        return self._run(driver, name)

    def digest(self, request: Request) -> str:
        """Return the part of a step's identity that is known before its inputs are ready."""
        stages = [request.reducer, request.combiner, request.partitioner, *(i.mapper for i in request.inputs)]
        files = [*request.files, *(path for stage in stages if stage for path in stage.files)]
        items = [given.origin for given in request.inputs if not isinstance(given.origin, str | Outcome)]
        options, snapshot = request.options, request.snapshot
        assert snapshot
        parts = (
            [
                (given.format, given.mapper, given.by_part, given.options.only("input"))
                for given in request.inputs
            ],
            items,
            replace(request, name="", inputs=(), options=None, files=(), snapshot=None),  # type: ignore[arg-type]
            [(os.path.basename(path), fingerprint.of_file(path)) for path in files],
            (options.engine, options.reducers, options.skip_bad_records, options.java_reader),
            options.only("output") | {"overwrite": None},
            [entry[1:] for entry in snapshot.state if entry.name not in ("__file__", "__code__")],
            # The arguments have --resume in them now.
            snapshot.settings | {"arguments": None},
            (snapshot.given, variables.zone(snapshot.environment), snapshot.environment.get("TZ")),
        )
        try:
            with self._lock:
                return self._fingerprinter.of(parts)
        except fingerprint.Opaque as error:
            self._session.tell(f"--resume would run {request.name} again, since {error}")
            return os.urandom(32).hex()

    def _origin(self, origin: object) -> object:
        if isinstance(origin, str):
            return fingerprint.of_file(self._session.spooled(origin)) if is_stream(origin) else origin
        return origin.fingerprint if isinstance(origin, Outcome) else None

    def _run(self, driver: Driver, name: str) -> Outcome:
        started, snapshot = time.time(), driver.request.snapshot
        assert snapshot
        outcome = driver.run(lambda folder: folder.keep(str(self._folder)))
        history, stored = outcome.history, outcome.stored
        step = _Step(
            list(stored.parts),
            history.map_reports,
            history.reduce_reports,
            history.split_sizes,
            outcome.size,
            list(outcome.skipped),
            _look(driver.request.output),
            used.versions([*history.map_reports, *history.reduce_reports], snapshot, started),
        )
        outcome.fingerprint = _identity(name, step)
        _save(self._folder / (name + _RECORD), step)
        assert stored.scratch
        with self._lock:
            # Only now: a failure drops the workflow's results too, and those are the ones to resume from.
            for reference, folder in self._held:
                if reference() is None:
                    folder.remove()
            self._held = [held for held in self._held if held[1].remove.alive]
            self._held.append((weakref.ref(outcome), stored.scratch))
        return outcome

    def _reuse(self, driver: Driver, step: _Step, name: str) -> Outcome:
        request = driver.request
        history = self._session.begin(request.name, request.options.engine, request.internal)
        history.reused, history.ended = True, time.time()
        history.follows = [earlier.history for earlier in request.earlier]
        history.map_reports, history.reduce_reports = step.map_reports, step.reduce_reports
        history.split_sizes, history.reducers = step.split_sizes, len(step.reduce_reports)
        history.has_combiner = request.combiner is not None
        data: Stored | Recipe = Stored(step.parts, None)
        if not _is_whole(step.parts):
            data = Recipe(request.earlier, lambda: driver.again().run().stored)
        outcome = driver.outcome(history, data, step.size, _definitions(driver), step.skipped)
        outcome.fingerprint = _identity(name, step)
        return outcome


def _definitions(driver: Driver) -> frozenset[pickling.Definition]:
    request = driver.request
    found = pickling.definitions_in([i.origin for i in request.inputs if not isinstance(i.origin, Outcome)])
    found = found.union(*(earlier.definitions for earlier in request.earlier))
    assert request.snapshot
    return request.snapshot.dumps(None, found)[1].definitions
