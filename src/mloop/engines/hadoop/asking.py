"""Puts a short question to the cluster, through one of Hadoop's own commands."""

import subprocess
from pathlib import Path

from mloop.base.errors import Refused
from mloop.fs import hadoop_site

_SECONDS = 60


def ask(program: Path, *words: str) -> str:
    """Return what the command prints, or refuse with the end of its complaint."""
    shown = " ".join([str(program), *(word for word in words if not word.startswith("-D"))])
    environment = hadoop_site.tools_environment()
    try:
        done = subprocess.run(
            [program, *words], env=environment, capture_output=True, text=True, timeout=_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"YARN did not answer `{shown}` in {_SECONDS} seconds") from None
    if done.returncode:
        said = [line for line in done.stderr.splitlines() if line.strip() and not line.startswith("\t")]
        raise Refused("\n".join([f"`{shown}` failed:", *said[-2:]]))
    return done.stdout
