"""What an mrjob job says of itself, and what its tasks may call."""

from __future__ import annotations

import argparse
import inspect
import io
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, BinaryIO, ClassVar, Self, TextIO, cast

from mloop.base.errors import TaskError
from mloop.compat.mrjob import options
from mloop.compat.mrjob.protocol import JSONProtocol, Pair, RawValueProtocol, to_lines, to_unicode
from mloop.compat.mrjob.step import PARTS, ROLES, MRStep, SparkStep
from mloop.core import context

ReadLine = Callable[[bytes], Pair]
WriteLine = Callable[[Any, Any], bytes]

FILE_NAMES = "mrjob file names"
"""The entry of a task's params that gives, for each file option's value, its name in the task."""


class _BytesToText(io.RawIOBase):
    """Takes bytes for a stream that takes only text, as a notebook's do."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, data: Any) -> int:
        self._stream.write(to_unicode(data))
        return len(data)


def _binary(stream: TextIO) -> BinaryIO:
    return getattr(stream, "buffer", None) or cast(BinaryIO, _BytesToText(stream))


def log_to_stream(
    name: str | None = None,
    stream: TextIO | None = None,
    format: str | None = None,
    level: int | str | None = None,
    debug: bool = False,
) -> None:
    """Send what a logger logs to `stream`, by default stderr."""
    logger, handler = logging.getLogger(name), logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter(format))
    for part in (logger, handler):
        part.setLevel(level if level is not None else logging.DEBUG if debug else logging.INFO)
    logger.addHandler(handler)


def _undefined(self: BaseJob, *arguments: Any) -> Any:
    raise NotImplementedError(f"{type(self).__name__} does not define this method")


class BaseJob:
    """All of `MRJob` but running the whole job, so that runners and tasks can build on it."""

    INPUT_PROTOCOL: ClassVar[Any] = RawValueProtocol
    INTERNAL_PROTOCOL: ClassVar[Any] = JSONProtocol
    OUTPUT_PROTOCOL: ClassVar[Any] = JSONProtocol
    SORT_VALUES: ClassVar[bool | None] = None
    JOBCONF: ClassVar[Mapping[str, Any]] = {}
    PARTITIONER: ClassVar[str | None] = None
    HADOOP_INPUT_FORMAT: ClassVar[str | None] = None
    HADOOP_OUTPUT_FORMAT: ClassVar[str | None] = None
    FILES: ClassVar[Sequence[str]] = []
    DIRS: ClassVar[Sequence[str]] = []
    ARCHIVES: ClassVar[Sequence[str]] = []
    LIBJARS: ClassVar[Sequence[str]] = []

    # A subclass that assigns one of these, as in `combiner = MRJob.combiner`, undoes its base class's.
    mapper = mapper_init = mapper_final = mapper_cmd = mapper_pre_filter = mapper_raw = _undefined
    combiner = combiner_init = combiner_final = combiner_cmd = combiner_pre_filter = _undefined
    reducer = reducer_init = reducer_final = reducer_cmd = reducer_pre_filter = spark = _undefined

    def __init__(self, args: Sequence[str] | None = None) -> None:
        """`args` are the command line's arguments, by default this process's own."""
        self._cl_args = list(sys.argv[1:] if args is None else args)
        self._sandboxed: dict[str, BinaryIO] = {}
        self._passthru_dests: set[str] = set()
        self._file_dests: set[str] = set()
        self.arg_parser = options.Parser(usage="%(prog)s [options] [INPUT ...]", add_help=False)
        self.arg_parser.raises = args is not None
        self.configure_args()
        options.add_mloop_options(self.arg_parser)
        self.load_args(self._cl_args)

    # What the job is

    def steps(self) -> list[Any]:
        """Return the `MRStep`s. By default there is one, of the methods that the class defines."""
        methods = {name: getattr(self, name) for name in (*PARTS, "spark")}
        parts = {
            name: method
            for name, method in methods.items()
            if callable(method) and getattr(method, "__func__", None) is not _undefined
        }
        if "spark" in parts:
            return [SparkStep()]
        for name in parts:
            if name.endswith(("_cmd", "_pre_filter")):
                parts[name] = parts[name]()
        return [MRStep(**parts)] if parts else []

    def input_protocol(self) -> Any:
        return self.INPUT_PROTOCOL()

    def internal_protocol(self) -> Any:
        return self.INTERNAL_PROTOCOL()

    def output_protocol(self) -> Any:
        return self.OUTPUT_PROTOCOL()

    def pick_protocols(self, step_num: int, step_type: str) -> tuple[ReadLine, WriteLine]:
        """Return how a step's mapper, combiner or reducer reads and writes its lines."""
        scripts = [
            (number, role)
            for number, step in enumerate(self.steps())
            for role in step.roles(number)
            if role != "combiner" and not step[f"{role}_cmd"]
        ]

        def written_by(role: str) -> Any:
            if (step_num, role) not in scripts:
                return RawValueProtocol()
            return self.output_protocol() if (step_num, role) == scripts[-1] else self.internal_protocol()

        if step_type == "combiner":
            protocol = written_by("mapper")
            return protocol.read, protocol.write
        is_first = scripts[:1] == [(step_num, step_type)]
        return (self.input_protocol() if is_first else self.internal_protocol()).read, written_by(
            step_type
        ).write

    def sort_values(self) -> bool | None:
        return self.SORT_VALUES

    def jobconf(self) -> dict[str, Any]:
        return dict(self.JOBCONF)

    def partitioner(self) -> str | None:
        return self.PARTITIONER

    def hadoop_input_format(self) -> str | None:
        return self.HADOOP_INPUT_FORMAT

    def hadoop_output_format(self) -> str | None:
        return self.HADOOP_OUTPUT_FORMAT

    def files(self) -> list[str]:
        return self._beside_script("FILES")

    def dirs(self) -> list[str]:
        return self._beside_script("DIRS")

    def archives(self) -> list[str]:
        return self._beside_script("ARCHIVES")

    def libjars(self) -> list[str]:
        return self._beside_script("LIBJARS")

    @classmethod
    def mr_job_script(cls) -> str | None:
        """Return the file that defines the job, or None in a notebook."""
        try:
            return inspect.getsourcefile(cls)
        except (TypeError, OSError):
            return None

    def _beside_script(self, attribute: str) -> list[str]:
        paths = getattr(self, attribute) or []
        if isinstance(paths, str):
            raise TypeError(f"{attribute} must be a list of paths, not one string")
        folder = os.path.dirname(self.mr_job_script() or "")
        expanded = (os.path.expanduser(os.path.expandvars(path)) for path in paths)
        return [path if "://" in path else os.path.join(folder, path) for path in expanded]

    # Options

    def configure_args(self) -> None:
        """Override this, calling it first, to add options."""
        options.add_mrjob_options(self.arg_parser)

    def add_passthru_arg(self, *args: Any, **kwargs: Any) -> None:
        """Add an option, as argparse does, whose value the tasks also find in `self.options`."""
        self._passthru_dests.add(self.arg_parser.add_argument(*args, **kwargs).dest)

    def add_file_arg(self, *args: Any, **kwargs: Any) -> None:
        """Add an option that names a file. Tasks get the file, and its name there in `self.options`."""
        if kwargs.get("type") not in (None, str) or kwargs.get("action") not in (None, "store", "append"):
            raise argparse.ArgumentTypeError("a file option takes strings, and stores or appends them")
        name = self.arg_parser.add_argument(*args, **kwargs).dest
        self._passthru_dests.add(name)
        self._file_dests.add(name)

    def pass_arg_through(self, opt_str: str) -> None:
        """Let the tasks see an existing option, such as `--runner`."""
        found = [a.dest for a in self.arg_parser._actions if opt_str in (*a.option_strings, a.dest)]
        if not found:
            raise ValueError(f"there is no option {opt_str}")
        self._passthru_dests.add(found[0])

    def load_args(self, args: Sequence[str]) -> None:
        """Parse the arguments into `self.options`. Override this, calling it first, to check them."""
        self.options = self.arg_parser.parse_intermixed_args(args)
        if context.in_task() and self.is_task():
            self._keep_task_options(context.task().params[FILE_NAMES])

    def _keep_task_options(self, file_names: Mapping[str, str]) -> None:
        kept = {*self._passthru_dests, "step_num", *(f"run_{role}" for role in ROLES)}
        for action in self.arg_parser._actions:
            if action.dest not in kept and action.default is not argparse.SUPPRESS:
                default = action.default
                if isinstance(default, str) and callable(action.type):
                    default = action.type(default)
                setattr(self.options, action.dest, default)
        self.options.args = []
        for name in self._file_dests:
            given = getattr(self.options, name)
            if isinstance(given, list):
                setattr(self.options, name, [file_names.get(path, path) for path in given])
            else:
                setattr(self.options, name, file_names.get(given, given))

    def is_task(self) -> bool:
        return any(getattr(self.options, f"run_{role}") for role in ROLES)

    # What a task may call

    def increment_counter(self, group: Any, counter: Any, amount: int = 1) -> None:
        if not isinstance(amount, int):
            raise TypeError(f"a counter's amount must be an int, not {amount!r}")
        name = f"{str(group).replace(',', ';')},{str(counter).replace(',', ';')}"
        if context.in_task():
            context.increment(name, amount)
        else:
            self.stderr.write(f"reporter:counter:{name},{amount:d}\n".encode())

    def set_status(self, msg: Any) -> None:
        if context.in_task():
            context.task().set_status(msg)
        else:
            self.stderr.write(f"reporter:status:{msg}\n".encode())

    # Streams and logging

    @property
    def stdin(self) -> BinaryIO:
        return self._sandboxed.get("stdin") or sys.stdin.buffer

    @property
    def stdout(self) -> BinaryIO:
        if context.in_task():
            raise TaskError("a task cannot write its output to self.stdout; it must yield each record")
        return self._sandboxed.get("stdout") or _binary(sys.stdout)

    @property
    def stderr(self) -> BinaryIO:
        return self._sandboxed.get("stderr") or _binary(sys.stderr)

    def sandbox(
        self, stdin: BinaryIO | None = None, stdout: BinaryIO | None = None, stderr: BinaryIO | None = None
    ) -> Self:
        """Use these streams, by default empty ones in memory, in place of the process's own."""
        given = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        self._sandboxed = {name: stream or io.BytesIO() for name, stream in given.items()}
        return self

    @classmethod
    def set_up_logging(cls, quiet: bool = False, verbose: bool = False, stream: Any = None) -> None:
        """Send what the job's script logs to stderr or `stream`."""
        if quiet:
            logging.getLogger("__main__").addHandler(logging.NullHandler())
        else:
            log_to_stream("__main__", stream, debug=verbose)

    def parse_output(self, chunks: Iterable[bytes]) -> Iterator[Pair]:
        """Yield the pairs in `runner.cat_output()`. As in mrjob, the protocol is given each line's LF too."""
        return map(self.output_protocol().read, to_lines(chunks))

    # One part by itself, record by record, for tests and debugging. Runners work on batches instead.

    def map_pairs(self, pairs: Iterable[Pair], step_num: int = 0) -> Iterator[Pair]:
        step = self.steps()[step_num]
        if step["mapper_raw"]:
            return _call_each(step, "mapper", step["mapper_raw"], [self.options.args])
        return _call_each(step, "mapper", step["mapper"], pairs)

    def combine_pairs(self, pairs: Iterable[Pair], step_num: int = 0) -> Iterator[Pair]:
        return _call_grouped(self.steps()[step_num], "combiner", pairs)

    def reduce_pairs(self, pairs: Iterable[Pair], step_num: int = 0) -> Iterator[Pair]:
        return _call_grouped(self.steps()[step_num], "reducer", pairs)

    def run_mapper(self, step_num: int = 0) -> None:
        _run_part(self, step_num, "mapper", self.map_pairs)

    def run_combiner(self, step_num: int = 0) -> None:
        _run_part(self, step_num, "combiner", self.combine_pairs)

    def run_reducer(self, step_num: int = 0) -> None:
        _run_part(self, step_num, "reducer", self.reduce_pairs)


def _input_lines(job: BaseJob) -> Iterator[bytes]:
    from mloop.driver.listing import list_files
    from mloop.formats.codecs import open_input

    for path in job.options.args or ["-"]:
        if path == "-":
            yield from job.stdin
            continue
        for file in list_files(path):
            with open_input(file) as (stream, _):
                yield from stream


def _run_part(
    job: BaseJob, number: int, role: str, process: Callable[[Iterable[Pair], int], Iterator[Pair]]
) -> None:
    read, write = job.pick_protocols(number, role)
    for key, value in process((read(line.rstrip(b"\r\n")) for line in _input_lines(job)), number):
        job.stdout.write(write(key, value) + b"\n")


def _call_each(step: MRStep, role: str, function: Callable[..., Any], calls: Iterable[Any]) -> Iterator[Pair]:
    if start := step[f"{role}_init"]:
        yield from start() or ()
    for arguments in calls:
        yield from function(*arguments) or ()
    if finish := step[f"{role}_final"]:
        yield from finish() or ()


def _call_grouped(step: MRStep, role: str, pairs: Iterable[Pair]) -> Iterator[Pair]:
    if not step.has(role):
        raise ValueError(f"the step has no {role}")
    groups = ((key, map(itemgetter(1), group)) for key, group in groupby(pairs, itemgetter(0)))
    return _call_each(step, role, step[role], groups)
