"""Whole jobs against the in-memory MapReduce, with random splits, partitions and memory."""

import random
from pathlib import Path

import pytest

import mloop
from tests import reference
from tests.generators import KEYS, VALUES, mixed
from tests.support import parts


def settings(rng):
    return {
        "workers": 0,
        "split_records": rng.choice([300, 1100, 5000]),
        "memory": rng.choice(["64K", "200K", "64M"]),
        "reducers": rng.choice([1, 2, 5]),
    }


def emit(index, pair):
    yield pair


def listing(key, values):
    yield key, list(values)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KEYS)
def test_groups_arrive_whole_in_key_order_with_values_in_input_order(kind, seed):
    rng = random.Random(f"{kind}{seed}")
    value = rng.choice(list(VALUES.values()))
    pairs = [(KEYS[kind](rng), value(rng)) for _ in range(2000)]
    result = mloop.Job(emit, listing).run(mloop.items(pairs), **settings(rng))
    assert repr(list(result)) == repr(reference.map_reduce(enumerate(pairs), emit, listing))


def concatenate(key, values):
    """Associative, and as far from commutative as can be."""
    yield key, "".join(values)


@pytest.mark.parametrize("runs", [1, 40, 5000])
@pytest.mark.parametrize("kind", KEYS)
def test_a_combiner_changes_nothing(kind, runs):
    rng = random.Random(f"{kind}{runs}")
    pairs = [(KEYS[kind](rng), "abc"[n // runs % 3]) for n in range(2500)]
    result = mloop.Job(emit, concatenate, combiner=concatenate).run(mloop.items(pairs), **settings(rng))
    assert repr(list(result)) == repr(reference.map_reduce(enumerate(pairs), emit, concatenate))


@pytest.mark.parametrize("seed", range(6))
def test_sorted_values_are_stable(seed):
    rng = random.Random(seed)
    pairs = [(rng.randrange(4), (mixed(rng), n)) for n in range(1500)]
    by = (lambda value: value[0]) if seed % 2 else None
    result = mloop.Job(emit, listing, sort_values=by or True).run(mloop.items(pairs), **settings(rng))
    expected = reference.map_reduce(enumerate(pairs), emit, listing, sort_values=by or (lambda value: value))
    assert repr(list(result)) == repr(expected)


@pytest.mark.parametrize("kind", KEYS)
def test_sorted_values_leave_a_group_under_its_first_key(kind):
    rng = random.Random(kind)
    pairs = [(KEYS[kind](rng), rng.randrange(50)) for _ in range(2000)]
    pairs += [(1, 9), (1.0, 0), (-0.0, 9), (0.0, 0)] * (kind == next(iter(KEYS)))
    result = mloop.Job(emit, listing, sort_values=True).run(mloop.items(pairs), **settings(rng))
    expected = reference.map_reduce(enumerate(pairs), emit, listing, sort_values=lambda value: value)
    assert repr(list(result)) == repr(expected)


NUMBER_KINDS = {
    "ints": lambda rng: rng.randrange(-9, 99),
    "ones": lambda rng: 1,
    "bools": lambda rng: rng.random() < 0.5,
    "near overflow": lambda rng: 2**62 + rng.randrange(9),
    "huge": lambda rng: rng.choice([1, 10**25]),
    "floats": lambda rng: rng.uniform(-1e9, 1e9),
    "zeros": lambda rng: rng.choice([0.0, -0.0]),
    "halves": lambda rng: rng.choice([1, 2.5, True, 1.0]),
    "nan": lambda rng: float("nan") if rng.random() < 0.01 else rng.random(),
}
BUILT_IN = {"Sum": sum, "Count": len, "Min": min, "Max": max, "Mean": lambda v: sum(v) / len(v)}


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("kind", NUMBER_KINDS)
def test_built_in_reducers_give_what_python_does(kind, name):
    rng = random.Random(kind + name)
    pairs = [(int(rng.paretovariate(0.7)), NUMBER_KINDS[kind](rng)) for _ in range(2000)]
    expected = reference.map_reduce(enumerate(pairs), emit, lambda k, v: [(k, BUILT_IN[name](list(v)))])
    assert repr(list(mloop.Job(emit, getattr(mloop, name)).run(mloop.items(pairs), **settings(rng)))) == repr(
        expected
    )


@pytest.mark.parametrize("name", ["Min", "Max"])
@pytest.mark.parametrize("make", [KEYS["words"], lambda rng: (rng.random(), "a"), lambda rng: [rng.random()]])
def test_min_and_max_take_whatever_python_compares(name, make):
    rng = random.Random(4)
    pairs = [(rng.randrange(9), make(rng)) for _ in range(2000)]
    expected = reference.map_reduce(enumerate(pairs), emit, lambda k, v: [(k, BUILT_IN[name](v))])
    assert list(mloop.Job(emit, getattr(mloop, name)).run(mloop.items(pairs), **settings(rng))) == expected


def test_a_sum_of_ints_and_floats_does_not_depend_on_the_splits():
    pairs = [("k", 0.1 if n % 500 == 0 else 10**14 + n) for n in range(2000)]
    job = mloop.Job(emit, mloop.Sum)
    sums = {next(iter(job.run(mloop.items(pairs), workers=0, split_records=n))) for n in (70, 300, 2000)}
    assert len(sums) == 1


def words(offset, line):
    for word in line.split():
        yield word, offset


@pytest.mark.parametrize(
    "job",
    [
        mloop.Job(words, listing, reducers=3),
        mloop.Job(words, mloop.Mean, reducers=2),
        mloop.Job(words, total_order=True, reducers=4),
        mloop.Job(words, reducers=3, partitioner=lambda key, n: len(key) % n),
    ],
)
def test_parts_are_the_same_bytes_however_the_job_runs(job, write):
    rng = random.Random(5)
    lines = (" ".join(f"w{int(rng.paretovariate(0.3))}" for _ in range(6)) for _ in range(2000))
    write("in.txt", "\n".join(lines))
    job.run("in.txt", "one", workers=0)
    job.run("in.txt", "two", workers=3, split_size=3001, memory="64K")
    job.run("in.txt", workers=1, split_records=700).save("three")
    assert parts("one") == parts("two") == parts("three")
    assert len(parts("one")) == job.reducers


@pytest.mark.parametrize("size", [1, 2, 3, 7, 1000])
def test_map_only_output_is_in_input_order_at_any_split_size(size, write):
    data = "\ufeffone two\r\n\r\nthree\rfour é\n\n\rfive".encode()
    write("in.txt", data)
    result = mloop.Job().run("in.txt", "out", split_size=size, workers=0)
    assert list(result) == reference.text_records(data)
    assert b"".join(parts("out").values()) == reference.text_output(reference.text_records(data))


@pytest.mark.parametrize("name", ["in.txt", "in.txt.gz"])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_total_order_balances_skewed_keys(name, is_sorted):
    import gzip

    rng = random.Random(6)
    numbers = [0 if rng.random() < 0.4 else int(rng.expovariate(1e-5)) + 1 for _ in range(100_000)]
    data = "".join(f"{n} {'x' * 90}\n" for n in (sorted(numbers) if is_sorted else numbers)).encode()
    Path(name).write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
    mloop.Job(lambda _, line: [(int(line.split()[0]), None)], total_order=True, reducers=5).run(name, "out")
    found = [list(map(int, part.split())) for part in parts("out").values()]
    assert [n for part in found for n in part] == sorted(numbers)
    assert set(found[0]) == {0}
    assert all(12_000 < len(part) < 18_000 for part in found[1:])
