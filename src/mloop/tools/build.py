"""One self-contained executable for stock `mapred pipes`."""

import os
import pickle
import sys
from dataclasses import replace
from pathlib import Path

from mloop.api.parts import Parts
from mloop.api.stages import mapper_stage, shuffle_stages
from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.core.identity import IdentityReducer
from mloop.core.partition import HashPartitioner
from mloop.core.plan import Plan, Source
from mloop.engines.hadoop.messages import Built
from mloop.engines.hadoop.program import write_program
from mloop.formats.encodings import Encoding
from mloop.formats.output_registry import writer_for
from mloop.formats.registry import reader_for
from mloop.formats.text import TextReader
from mloop.formats.text_output import TextWriter
from mloop.formats.writer import Known
from mloop.shipping import pickling, variables
from mloop.shipping.bundle import layers_for
from mloop.shipping.packages import Platform
from mloop.shipping.payload import Payload


def _plan(job: Parts, options: Options, params: dict[str, object], files: list[str], reducers: int) -> Plan:
    def warn(text: str) -> None:
        if reducers:  # Once, not for each plan.
            print(f"mloop: {text}", file=sys.stderr)

    job = job.completed(replace(options, reducers=reducers), params, files, warn)
    stages = shuffle_stages(job, reducers)
    if job.outputs:
        raise Refused("a built program has no named outputs; use `mloop run --engine hadoop`")
    mapper = mapper_stage(job.mapper)
    known = Known(textual=(stages.reducer or mapper).textual, memory=options.memory)
    return Plan(
        sources=[Source(reader_for(job.reader or options.input_format, options), mapper)],
        reducers=reducers,
        partitioner=stages.partitioner or HashPartitioner(),
        reducer=stages.reducer or IdentityReducer(),
        combiner=stages.combiner,
        value_order=stages.value_order,
        writer=writer_for(job.writer or options.output_format, options, known),
        params=params,
        memory=options.memory,
        compress_blocks=True,
    )


def _for_anyone(payload: Payload) -> Payload:
    """A program is passed around, so it holds no variable that was not asked for."""
    environment = payload.environment
    for name in variables.secrets_in(payload.data, environment):
        if name not in payload.given:
            raise Refused(
                f"the job holds the value of {name}, which anyone who has the program could read. Read the "
                f"variable inside a function, or add --env {name} to include it all the same"
            )
    sent = {name: environment[name] for name in {"TZ", *payload.given} & environment.keys()}
    return payload._replace(
        environment=sent, withheld=variables.withheld(sent, sent), path=(), directory="", open_files=()
    )


def build(job: Parts, options: Options, params: dict[str, object], files: list[str], target: Path) -> None:
    """Write the program, which picks one of two plans by the number of reducers that it is run with."""
    if job.total_order:
        raise Refused("total_order samples the input before the job; use `mloop run --engine hadoop`")
    _, shuffled = plans = [_plan(job, options, params, files, reducers) for reducers in (0, 1)]
    with pickling.sending():
        snapshot = pickling.Snapshot(plans, params, variables.given(options.env))
        payloads = [snapshot.dumps(plan)[0] for plan in plans]
        _, needs = snapshot.dumps(plans)
    nodes = Platform.named(options.platform)
    stage_files = {path for plan in plans for path in plan.stage_files}
    layers = layers_for(needs, stage_files, files, nodes, "hadoop", arrays=payloads[0].arrays)
    built = Built(
        _for_anyone(payloads[0]),
        _for_anyone(payloads[1]),
        own_reader=type(shuffled.sources[0].reader) is not TextReader,
        own_writer=type(shuffled.writer) is not TextWriter or bool(options.compress or options.separator),
        encoding=Encoding.named(options.encoding, options.encoding_errors),
    )
    if target.exists() and not _is_program(target):
        raise Refused(f"{target} exists and is not a program from `mloop build`; choose another name")
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with open(partial, "wb", opener=lambda path, flags: os.open(path, flags, 0o777)) as file:
            write_program(file, pickle.dumps(built), layers, nodes.machine, options.node_python, whole=True)
        partial.replace(target)
    except OSError as error:
        raise Refused(f"cannot write {target}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


def _is_program(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return b"The head of an MLoop program" in file.read(4096)
