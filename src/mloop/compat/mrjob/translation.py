"""An mrjob job's steps as `Job`s."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from mloop.api.job import Job
from mloop.base.errors import Refused
from mloop.compat.mrjob import aliases
from mloop.compat.mrjob.base import BaseJob
from mloop.compat.mrjob.conf import combine_lists
from mloop.compat.mrjob.encoders import Destination, ToOutput, ToShuffle
from mloop.compat.mrjob.program import StepProgram
from mloop.compat.mrjob.protocol import Pickling
from mloop.compat.mrjob.script import Script
from mloop.compat.mrjob.stages import FileNames, StepMapper, StepReducer
from mloop.compat.mrjob.step import ROLES, MRStep
from mloop.compat.streaming.files import TaskFiles
from mloop.compat.streaming.properties import Properties
from mloop.compat.streaming.settings import Settings
from mloop.core.stages import Reader
from mloop.driver.session import Session
from mloop.engines.registry import capabilities
from mloop.formats.encodings import Encoding
from mloop.formats.fields import Cut
from mloop.formats.text_output import TextWriter
from mloop.languages.commands.command import shell_advice
from mloop.languages.commands.directory import Directories
from mloop.languages.commands.environment import Environment
from mloop.languages.commands.process import Command

_ONE_PART_METHODS = (
    "map_pairs",
    "combine_pairs",
    "reduce_pairs",
    "run_mapper",
    "run_combiner",
    "run_reducer",
)
_TEXT_FORMAT = re.compile(r"(org\.apache\.hadoop\.[\w.]+\.)?Text(In|Out)putFormat")
_COMPARATOR = "mapreduce.job.output.key.comparator.class"
# What SORT_VALUES means on Hadoop, and so what a job's own comparator options count their fields in.
_VALUE_IN_KEY = {
    "stream.num.map.output.key.fields": "2",
    "mapred.partitioner.class": "KeyFieldBasedPartitioner",
    "mapreduce.partition.keypartitioner.options": "-k1,1",
}


def _overrides(job: BaseJob, name: str) -> bool:
    return getattr(type(job), name) is not getattr(BaseJob, name)


def _check(job: BaseJob, steps: Sequence[Any]) -> None:
    name = type(job).__name__
    if not steps:
        raise Refused(f"{name} has no steps: define a mapper, a reducer or steps()")
    for number, step in enumerate(steps):
        if not isinstance(step, MRStep):
            kind = f"{type(step).__module__}.{type(step).__name__}".removeprefix("mloop.compat.mrjob.step.")
            raise Refused(
                f"step {number + 1} of {name} is a {kind}, and only mloop.mrjob.MRStep is supported"
            )
        if number and step["mapper_raw"]:
            raise Refused(f"step {number + 1} of {name} has mapper_raw, which only the first step can have")
    for method in _ONE_PART_METHODS:
        if _overrides(job, method):
            raise Refused(f"{name} overrides {method}, which MLoop's tasks do not call")
    for protocol in (job.input_protocol(), getattr(job.pick_protocols(0, "mapper")[0], "__self__", None)):
        if isinstance(protocol, Pickling) and not steps[0]["mapper_raw"] and not steps[0]["mapper_cmd"]:
            raise Refused(
                f"{type(protocol).__name__} cannot read a job's input, since a pickle can run any code. "
                "It can be the INTERNAL_PROTOCOL of one job with several steps"
            )


def _leave_out_java(job: BaseJob, session: Session) -> None:
    """mrjob's local runners pass over what needs Java. On a cluster it would change the records."""
    named = {
        "LIBJARS": ", ".join(combine_lists(job.libjars(), job.options.libjars)),
        "HADOOP_INPUT_FORMAT": job.hadoop_input_format(),
        "HADOOP_OUTPUT_FORMAT": job.hadoop_output_format(),
    }
    for setting, value in named.items():
        if not value or _TEXT_FORMAT.fullmatch(value.strip()):
            continue
        if not capabilities(session.options.engine).one_machine:
            raise Refused(f"{setting} {value} is not supported: MLoop runs no Java classes of a job's own")
        session.warn(f"{setting} {value} needs Java, so a local run leaves it out, as mrjob's does")


def _command(step: MRStep, role: str) -> Command | None:
    if given := step[f"{role}_cmd"]:
        try:
            words = shlex.split(given) if isinstance(given, str) else list(given)
        except ValueError as error:
            raise Refused(f"{role}_cmd {given!r}: {error}") from None
        return Command(f"{role}_cmd", shlex.join(words), words)
    if given := step[f"{role}_pre_filter"]:
        # grep exits with 1 if no line matches.
        return Command(f"{role}_pre_filter", given, ["/bin/sh", "-c", given], harmless=(0, 1))
    return None


def _reader(settings: Settings, session: Session) -> Reader | None:
    if not settings.delimiter:
        return None
    from mloop.compat.mrjob.delimited import PipedRecords

    options = session.options
    return PipedRecords(Encoding.named(options.encoding, options.encoding_errors), settings.delimiter)


def _jobconf(job: BaseJob, step: MRStep) -> dict[str, str]:
    given: Mapping[str, Any] = {
        "mapred.partitioner.class": job.partitioner(),
        **job.jobconf(),
        **(job.options.jobconf or {}),
        **(step["jobconf"] or {}),
    }
    return {
        name: json.dumps(value) if isinstance(value, bool | list | dict) else str(value)
        for name, value in given.items()
        if value is not None
    }


def translate(
    job: BaseJob,
    inputs: Sequence[str],
    files: TaskFiles,
    imports: Sequence[str],
    session: Session,
    keeps_output: bool,
) -> list[tuple[Job, dict[str, Any]]]:
    """Return each step's job with the options to run it with, or refuse.

    `imports` are for `sys.path` in the tasks' directory. `keeps_output` says that the result will be read.
    """
    steps = list(job.steps() or [])
    _check(job, steps)
    _leave_out_java(job, session)
    has_commands = any(_command(step, role) for step in steps for role in ROLES)
    own_lines = not has_commands and not _overrides(job, "pick_protocols")
    for given in (step[f"{role}_cmd"] for step in steps for role in ROLES):
        if isinstance(given, str) and (advice := shell_advice(given)):
            session.warn(advice)
    # As in mrjob, inline tasks use the class that is already loaded.
    stays = session.options.workers == 0
    source = type(job) if stays else Script.of(type(job)) or type(job)
    directories = Directories(files.paths, cached=capabilities(session.options.engine).ships_files)

    def one(number: int, step: MRStep) -> tuple[Job, dict[str, Any]]:
        jobconf = _jobconf(job, step)
        properties = Properties(jobconf.items())
        sort_values = bool(job.sort_values())
        if sort_values and properties.text(_COMPARATOR):
            properties = Properties([*_VALUE_IN_KEY.items(), *jobconf.items()])
        settings = Settings(properties, session.warn)
        environment = Environment(jobconf, job.options.cmdenv or {}, "file://", files.cache, as_typed=True)
        program = StepProgram(
            aliases.installed(),
            source,
            job._cl_args,
            number,
            environment,
            directories,
            [".", *imports],
            stays,
        )
        roles, is_last = step.roles(number), number == len(steps) - 1
        shuffles = "reducer" in roles or "combiner" in roles
        if shuffles and 0 in (settings.reducers, session.options.reducers):
            raise Refused(f"step {number + 1} has a reducer or a combiner, so it cannot have 0 reduce tasks")
        # Nothing but the job's own methods looks at such a step's values.
        takes_values = own_lines and "reducer" in roles and not sort_values and settings.map_output == Cut()
        shuffle = ToShuffle(settings.map_output, settings.order, takes_values)

        def part(role: str, destination: Destination) -> tuple[Any, ...]:
            has_methods = role in roles and not step[f"{role}_cmd"]
            reads_own_lines = own_lines and (number > 0 or role != "mapper")
            return program, role, destination, _command(step, role), has_methods, reads_own_lines

        name = settings.name or type(job).__name__
        mapper = StepMapper(*part("mapper", shuffle if shuffles else ToOutput()))
        reducer = combiner = None
        if shuffles:
            in_order = is_last and keeps_output and not _command(step, "reducer")
            reducer = StepReducer(*part("reducer", ToOutput()), shuffle, in_order)  # type: ignore[call-arg]
        if "combiner" in roles:
            combiner = StepReducer(*part("combiner", shuffle), shuffle)  # type: ignore[call-arg]
        translated = Job(
            mapper,
            reducer,
            combiner=combiner,
            partitioner=settings.partitioner if shuffles else None,
            reducers=settings.reducers if shuffles else None,
            sort_values=sort_values and shuffles,
            reader=FileNames() if step["mapper_raw"] else None if number else _reader(settings, session),
            writer=TextWriter(settings.codec) if is_last else None,
            name=name if len(steps) == 1 else f"{name} step {number + 1}",
        )
        return translated, settings.options(session.options, [] if number else inputs)

    return [one(number, step) for number, step in enumerate(steps)]
