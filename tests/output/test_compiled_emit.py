"""`mloop.emit` in native code, against the interpreter."""

from decimal import Decimal

import pytest

import mloop

OUTPUTS = {"odd": "jsonl", "rows": "parquet", "unused": "text"}


@pytest.fixture(autouse=True)
def _compiling(monkeypatch):
    monkeypatch.setenv("MLOOP_COMPILE", "always")


def mapper(offset, line):
    number = int(line)
    if number % 2:
        mloop.emit("odd", number, [line] * (number % 3))
        mloop.emit(output="odd", key=(line, 1.5), value=None)
    mloop.increment("lines")
    mloop.emit("rows", None, {"n": number, "price": Decimal(line)})
    # This falls back, after the call has emitted.
    if number % 700 in (5, 9):
        mloop.emit("odd", "large", 2 ** (70 + number % 2))
    yield number % 5, 100 // (number - 1234)


def reducer(key, values):
    mloop.emit("odd", key, sum(values))


def test_records_their_order_and_their_files_are_the_interpreters(write, tmp_path):
    path = write("in", "".join(f"{n}\n" for n in range(2000)))

    def run(folder, **options):
        job = mloop.Job(mapper, reducer, outputs=OUTPUTS)
        result = job.run(path, folder, workers=1, skip_bad_records=1, **options)
        files = {(p.parent.name, p.name): p.read_bytes() for p in (tmp_path / folder).glob("_*/part-*")}
        found = repr({name: list(each) for name, each in result.outputs.items()}), result.counters, files
        return found, result.outcome.history.statistics

    found, statistics = run("native")
    assert found == run("plain", no_compile=True)[0]
    assert found[1] == {"lines": 1999}
    assert statistics["mapper_compiled_calls"] > 1900 and statistics["reducer_compiled_calls"] == 5


def test_a_combiner_or_an_unknown_name_still_fails():
    def combiner(key, values):
        mloop.emit("odd", key, 1)
        yield key, sum(values)

    job = mloop.Job(lambda _, n: [(0, n)], mloop.Sum, combiner=combiner, outputs=OUTPUTS)
    with pytest.raises(mloop.JobFailed, match="a combiner cannot call mloop.emit"):
        job.run(mloop.items(range(9)), workers=1, split_records=9)
    with pytest.raises(mloop.JobFailed, match="no output named 'odd'"):
        mloop.Job(mapper, outputs={"rows": "jsonl"}).run(mloop.items(["1"]), workers=1)


def test_what_was_emitted_before_a_skipped_record_is_kept_once():
    def mapper(_, n):
        mloop.emit("odd", n, 1 // (n != 4500))

    result = mloop.Job(mapper, outputs=OUTPUTS).run(
        mloop.items(range(4600)), workers=0, split_records=4600, skip_bad_records=1
    )
    assert [n for n, _ in result.outputs["odd"]] == [n for n in range(4600) if n != 4500]
