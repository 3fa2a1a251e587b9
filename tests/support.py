"""Running the `mloop` command as a user would."""

import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


@dataclass
class Mloop:
    """The command on one engine: `launcher` comes before it, and `options` after a job's arguments."""

    launcher: tuple = ()
    options: tuple = ()
    env: dict = field(default_factory=dict)

    def argv(self, *args):
        return [*self.launcher, sys.executable, "-m", "mloop", *map(str, args), *self.options]

    def start(self, *args, **how):
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **how}
        return subprocess.Popen(self.argv(*args), env={**os.environ, **self.env}, **how)

    def __call__(self, *args, status=0, **how):
        how = {"capture_output": True, "text": True, **how}
        if "input" not in how:
            how.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(self.argv(*args), env={**os.environ, **self.env}, **how)
        assert done.returncode == status, done.stderr
        return done


def parts(directory):
    """Return the bytes of each part file, by name, having checked that the output is complete."""
    assert (Path(directory) / "_SUCCESS").exists()
    return {path.name: path.read_bytes() for path in sorted(Path(directory).glob("part-*"))}


def output_lines(directory):
    return b"".join(parts(directory).values()).decode().splitlines()


# A workflow that adds an x to the file `runs` each time that it is started.
MARKING = """
    import mloop

    def main(inputs, params):
        with open("runs", "a") as file:
            file.write("x")
        return mloop.Job(lambda _, n: [(n, n)]).run(mloop.items([1]))
"""


def two_steps(interruption):
    """Return a workflow whose second step runs `interruption`. The first notes its calls in `first`."""
    return f"""
import os, signal, socket, time
import mloop

def first(index, n):
    with open("first", "a") as file:
        file.write("x")
    yield n % 3, n

def second(key, total):
{textwrap.indent(textwrap.dedent(interruption), "    ")}
    yield key, -total

def main(inputs, params):
    return mloop.Job(second).run(mloop.Job(first, mloop.Sum).run(mloop.items(range(6))))
"""
