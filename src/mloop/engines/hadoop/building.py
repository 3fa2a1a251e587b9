"""One self-contained executable for stock `mapred pipes`."""

import os
import pickle
from collections.abc import Sequence
from pathlib import Path

from mloop.core import shipping
from mloop.core.plan import Plan
from mloop.engines.hadoop.messages import Built
from mloop.engines.hadoop.shipping.bundle import layers_for
from mloop.engines.hadoop.shipping.packages import Platform
from mloop.engines.hadoop.shipping.program import write_program
from mloop.errors import Refused
from mloop.formats.encodings import Encoding
from mloop.formats.text import TextReader
from mloop.formats.text_output import TextWriter
from mloop.options import Options


def build(map_only: Plan, shuffled: Plan, files: Sequence[str], options: Options, target: Path) -> None:
    """Write the program, which picks one of the two plans by the number of reducers that it is run with."""
    plans = (map_only, shuffled)
    payloads = [shipping.dumps(plan) for plan in plans]
    nodes = Platform.named(options.platform)
    layers = layers_for(payloads, {path for plan in plans for path in plan.stage_files}, files, nodes)
    built = Built(
        payloads[0].data,
        payloads[1].data,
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
