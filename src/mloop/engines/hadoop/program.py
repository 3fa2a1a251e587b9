"""The executable that Pipes runs: a Bash launcher, and then a zip with the bootstrap and the pickled job."""

import shlex
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from mloop.base.errors import Refused
from mloop.engines import runtime
from mloop.shipping import environments
from mloop.shipping.layers import Layer

_HERE = Path(__file__).parent


def write_program(
    file: BinaryIO, job: bytes, layers: Sequence[Layer], machine: str, python: str | None, *, whole: bool
) -> None:
    """Write the program. A whole one holds its layers; otherwise YARN must link each as `mloop-ROLE`."""
    version = "{}.{}".format(*sys.version_info)
    pythons = [python] if python else [f"python{version}", "python3", str(Path(sys.executable).resolve())]
    has_environment = any(layer.role == environments.ROLE for layer in layers)
    if has_environment and python:
        raise Refused("--node-environment brings its own Python, so --node-python does not apply")
    file.write(f"#!/usr/bin/env bash\nversion={version} machine={machine}\n".encode())
    if has_environment:
        programs = f'"$PWD"/mloop-{environments.ROLE}/bin'
        file.write(f'pythons=({programs}/python)\nexport PATH={programs}:"$PATH"\n'.encode())
    else:
        file.write(f"pythons=({shlex.join(pythons)})\n".encode())
    for name, value in runtime.environment({}).items():
        file.write(f"export {name}=${{{name}:-{value}}}\n".encode())
    file.write((_HERE / "launcher.bash").read_bytes())
    with (
        zipfile.ZipFile(file, "w", strict_timestamps=False) as program,
        tempfile.TemporaryDirectory() as scratch,
    ):
        program.write(_HERE / "bootstrap.py", "__main__.py")
        program.writestr("job", job)
        program.writestr("layers", "".join(f"{each.role} {each.name * whole}\n" for each in layers))
        for layer in layers if whole else ():
            program.write(layer.build(Path(scratch)), layer.name)
