"""The job that a workflow returns at once writes the output itself."""

from pathlib import Path
from unittest import mock

import pytest

from mloop import Result
from mloop.cli import main
from tests.support import parts

HEAD = """
import mloop
def mapper(offset, line):
    yield line, 1
job = mloop.Job(mapper, mloop.Sum)
def main(inputs, params):
"""


def run(write, body, output, *options, status=0):
    """Say whether a second job saved the result."""
    write("flow.py", HEAD + "".join(f"    {line}\n" for line in body.splitlines()))
    write("in.txt", "b\naa\nb\n")
    with mock.patch.object(Result, "save_with", autospec=True, side_effect=Result.save_with) as saving:
        assert main(["run", "flow.py", "in.txt", "-o", output, *options]) == status
    return saving.called


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("call", "options"),
    [
        ("job.run(inputs)", ()),
        ("(job\n.run(\ninputs,\nreducers=3))", ("--output-format", "jsonl")),
        ("mloop.Job(writer='csv').run(job.run(inputs))", ()),
        ("job.run(*[inputs], **{'output_format': 'jsonl'})", ()),
    ],
)
def test_it_writes_what_saving_would(write, call, options):
    assert not run(write, f"return {call}", "direct", *options)
    assert run(write, f"result = {call}\nreturn result", "saved", *options)
    assert files("direct") == files("saved")


@pytest.mark.parametrize(
    "body",
    [
        "return max(map(job.run, [mloop.items(['z']), inputs]), key=len)",
        "return max(map(job.run, [inputs, mloop.items(['z'])]), key=len)",
        "try:\n    return job.run(inputs)\nexcept KeyError:\n    pass",
        "def inner(given):\n    return job.run(given)\ninner(mloop.items(['z']))\nreturn inner(inputs)",
        "return job.run(inputs).wait()",
        "return mloop.Job(mapper, mloop.Sum, outputs={'other': 'text'}).run(inputs)",
        "return job.run(inputs, 'own')",
    ],
)
def test_a_result_that_may_still_be_used_is_kept(write, body):
    assert run(write, body, "out")
    assert Path("out/part-00000").read_text() == "aa\t1\nb\t2\n"


def test_nothing_is_published_while_a_submitted_job_may_fail(write):
    run(write, "mloop.Job(lambda k, v: 1 / 0).submit(inputs)\nreturn job.run(inputs)", "out", status=1)
    assert not Path("out").exists()


def test_only_the_command_line_replaces_the_output(write):
    run(write, "return job.run(inputs)", "out")
    run(write, "return job.run(mloop.items(['z']))", "out", "--overwrite")
    assert parts("out") == {"part-00000": b"z\t1\n"}
