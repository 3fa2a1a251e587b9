"""Mapping, combining, partitioning, reducing and writing."""

import gzip
import random
from collections import defaultdict
from pathlib import Path

import pytest

import mloop
from mloop.languages.sml import build, source
from tests.sml.fixtures import JOBS
from tests.support import EXAMPLES, output_lines, parts

pytestmark = pytest.mark.sml


def escaped(pairs):
    return "".join(
        " ".join("".join(f"\\{b:03}" for b in side) for side in pair) + "\n" for pair in pairs
    ).encode()


@pytest.mark.parametrize("options", [{}, {"split_size": 20_000, "reducers": 3, "memory": 64 << 10}])
def test_any_bytes_pass_through_in_order(run_sml, options):
    rng = random.Random(1)
    keys = [
        b"",
        b"\0",
        b"\n",
        b"\t",
        b"\r\n",
        b"\xff",
        *(rng.randbytes(rng.randrange(12)) for _ in range(40)),
    ]
    pairs = [(rng.choice(keys), rng.choice([b"", b"1", rng.randbytes(9)])) for _ in range(2000)]
    assert list(run_sml("shuffle.sml", escaped(pairs), {}, **options)) == sorted(pairs, key=lambda p: p[0])


def test_a_line_arrives_as_it_is_with_its_offset(run_sml):
    data = b"\xef\xbb\xbfa\0b\r\n\n\xff\xfe\tc\rlast"
    expected = [(b"0", b"a\0b"), (b"8", b""), (b"9", b"\xff\xfe\tc"), (b"14", b"last")]
    assert list(run_sml("files.sml", data, {})) == expected


def test_empty_input(run_sml):
    run_sml("shuffle.sml", b"", {"combine": 1}, "out", reducers=2)
    assert parts("out") == {"part-00000": b"", "part-00001": b""}


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"reduce": "sum"}, [(b"a", b"3"), (b"hot", b"400000"), (b"z", b"1")]),
        ({"reduce": "sum", "combine": 1}, [(b"a", b"3"), (b"hot", b"400000"), (b"z", b"1")]),
        ({"reduce": "first"}, [(b"a", b"2"), (b"hot", b"1"), (b"z", b"1")]),
    ],
)
def test_a_group_streams_over_many_frames(run_sml, params, expected):
    result = run_sml("shuffle.sml", b"a 2\nhot 400000\nz 1\n", {"map": "repeat", **params}, memory=4 << 20)
    assert list(result) == expected


def test_a_value_larger_than_a_frame(run_sml):
    value = (bytes(range(251)) * 12_000)[:3_000_001]
    assert list(run_sml("shuffle.sml", b"a 3000001\nb 0\n", {"map": "large"})) == [(b"a", value), (b"b", b"")]


def test_the_value_set_is_what_has_not_been_read(run_sml):
    result = run_sml("shuffle.sml", b"a 1\nb 2\na 3\na 4\n", {"reduce": "rest"})
    assert list(result) == [(b"a", b"3,4"), (b"b", b"")]


def test_results_come_in_the_order_of_the_reducers_keys(run_sml):
    result = run_sml("shuffle.sml", b"ccc 1\nbb 2\na 3\nbb 4\n", {"reduce": "rekey"}, reducers=3)
    assert list(result) == [(b"3", b"a"), (b"2", b"bb"), (b"4", b"bb"), (b"1", b"ccc")]


def test_the_combiner_runs_only_under_its_flag(run_sml):
    rng = random.Random(2)
    pairs = [(b"k%d" % rng.randrange(30), b"%d" % rng.randrange(2**40)) for _ in range(1000)]
    sums = defaultdict(int)
    for key, value in pairs:
        sums[key] += int(value)
    expected = [(key, b"%d" % total) for key, total in sorted(sums.items())]
    without = run_sml("shuffle.sml", escaped(pairs), {"reduce": "sum"})
    combined = run_sml("shuffle.sml", escaped(pairs), {"reduce": "sum", "combine": 1})
    assert list(without) == list(combined) == expected
    assert without.counters == {"mapped": 1000}
    assert combined.counters == {"mapped": 1000, "combined": 30}


def test_the_partitioner_chooses_the_part(run_sml):
    run_sml("shuffle.sml", b"a 1\nbb 2\nccc 3\ndddd 4\n", {}, "out", reducers=3)
    assert list(parts("out").values()) == [b"ccc\t3\n", b"a\t1\ndddd\t4\n", b"bb\t2\n"]


def test_sorted_values(run_sml):
    result = run_sml("shuffle.sml", b"a 3\na 10\na 2\n", {"sort": 1})
    assert [value for _, value in result] == [b"10", b"2", b"3"]


def test_total_order(run_sml):
    run_sml("files.sml", b"x\n" * 3000, {"order": 1}, "out", reducers=3)
    assert output_lines("out") == sorted(f"{2 * line}\tx" for line in range(3000))
    assert all(parts("out").values())


@pytest.mark.parametrize("reducers", [0, 1])
def test_the_writer_follows_the_last_stage(run_sml, reducers):
    run_sml("shuffle.sml", b"a 1\n", {"write": 1}, "out", reducers=reducers, separator=";", compress="gzip")
    assert gzip.decompress(parts("out")["part-00000.gz"]) == b"a;1|\n-;a\n"


@pytest.mark.parametrize(("reducers", "expected"), [(None, b"xxxxxxxx b a"), (1, b"xxxxxxxx a b")])
def test_the_writer_without_a_reducer(run_sml, reducers, expected):
    result = run_sml("files.sml", b"xxxxxxxx\nb\na\n", {"write": 1}, reducers=reducers)
    assert [key for key, _ in result] == expected.split()


def test_many_counters_and_negative_amounts(run_sml):
    result = run_sml("shuffle.sml", b"c 200\nc 200\n", {"map": "counters"})
    assert result.counters == {"mapped": 2, **{f"c{n}": -2 * n for n in range(1, 201)}}


def test_the_input_path_follows_the_file(run_sml, write):
    write("in/left", "k 1\nk 2\n")
    write("in/right é", "k 3\n")
    result = run_sml("shuffle.sml", Path("in"), {"map": "path"})
    assert [value.decode() for _, value in result] == ["left@0", "left@4", "right é@0"]


def test_print_goes_to_stderr(on_local, sml_compiler, write):
    data = write("in.txt", "a 1\n")
    done = on_local("run", JOBS / "shuffle.sml", data, "--param", "map=print", "--sml-compiler", sml_compiler)
    assert done.stdout == "a\t1\n"
    assert "chatter\nunflushed" in done.stderr


def test_sml_and_python_steps_mix(run_sml):
    lines = mloop.Job(lambda index, word: [(None, f"{word} {index}")]).run(mloop.items("aba"), workers=0)
    summed = run_sml("shuffle.sml", lines, {"reduce": "sum"})
    assert list(mloop.Job().run(summed, workers=0)) == [(0, "a\t2"), (4, "b\t1")]


def test_python_mappers_join_under_the_same_keys(write):
    job = mloop.load(EXAMPLES / "sml/wordcount.sml")
    other = mloop.read(mloop.items(["a", b"a", 10, 9]), mapper=lambda index, key: [(key, 1)])
    result = job.run([other, write("in.txt", "a 10")], workers=0)
    assert list(result) == [(b"10", b"2"), (b"9", b"1"), (b"a", b"3")]
    with pytest.raises(mloop.Refused, match="runs only as a whole job"):
        mloop.Job(job.mapper, mloop.Count).run("in.txt")


def test_a_jobs_own_reader_reads_a_python_jobs_lines():
    job = mloop.load(EXAMPLES / "sml/fasta.sml")
    lines = mloop.items([">one", "ACGT", "GGCC"])
    assert list(job.run(mloop.Job(lambda index, line: [(None, line)]).run(lines))) == [(b"one", b"75% GC")]
    own = mloop.read(mloop.Job().run(mloop.items("x")), mapper=lambda index, name: [(name, 5)])
    assert [key for key, _ in job.run(own)] == [b"x"]
    with pytest.raises(mloop.Refused, match="needs files"):
        job.run(lines)


def test_a_cache_that_cannot_be_made_is_named(write, monkeypatch):
    monkeypatch.setenv("MLOOP_CACHE", str(write("file", "")))
    with pytest.raises(mloop.Refused, match="Name another in MLOOP_CACHE"):
        mloop.load(EXAMPLES / "sml/wordcount.sml")


def test_strings_of_every_size_are_emitted_whole(run_sml):
    rng = random.Random(2)
    pairs = [(rng.randbytes(rng.randrange(60)), rng.randbytes(rng.randrange(18))) for _ in range(1500)]
    assert list(run_sml("shuffle.sml", escaped(pairs), {})) == sorted(pairs, key=lambda p: p[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("fun mloop_map (_, line) = ()", False),
        ("fun mloop_map (key, line) = ()", True),
        ('fun mloop_map (_, "") = () | mloop_map (key, _) = ()', True),
        ("fun mloop_map (_, line) = print (MapContext.getInputKey ())", True),
        ("val mloop_map = MapContext.emit", True),
    ],
)
def test_only_a_mapper_that_cannot_see_its_key_goes_without(text, expected):
    assert build._uses_key([token[0] for token in source.tokens(text)]) == expected


def test_small_files_keep_their_offsets(run_sml, write):
    paths = [str(write(f"{number}.txt", b"one\r\ntwo")) for number in range(5)]
    expected = [(b"0", b"one"), (b"5", b"two")] * 5
    assert list(run_sml("files.sml", paths, {})) == expected
