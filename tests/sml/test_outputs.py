"""Named outputs, and the names that programs for the original library use."""

from pathlib import Path

import pytest

import mloop
from tests.support import parts

pytestmark = pytest.mark.sml

INPUT = b"a\nlong\nb\na\n" + b"x" * 1_100_000 + b"\nend"


def test_named_outputs_and_the_contexts_getters(run_sml):
    result = run_sml("outputs.sml", INPUT, {}, "out", split_size=600_000)
    result.save("saved")
    assert parts("out") == parts("saved") == {"part-00000": b"a\t0\n9\nb\t7\n"}
    assert list(result.outputs["long"]) == [(b"2", b"long"), (b"11", b"x" * 1_100_000), (b"1100012", b"end")]
    assert Path("out/_long/part-m-00001").read_bytes() == b"1100012\tend\n"
    assert Path("out/_keys/part-r-00000.jsonl").read_text().startswith('{"key": "a", "value": ""}\n')


@pytest.mark.parametrize(
    ("params", "message"), [({"combine": 1}, "a combiner cannot"), ({"to": "typo"}, "no output named 'typo'")]
)
def test_mistakes_with_named_outputs(run_sml, params, message):
    with pytest.raises(mloop.JobFailed, match=message):
        run_sml("outputs.sml", b"a\na\nlong\n", params)
