"""With enough records for every native routine, a job's result is still that of a plain MapReduce."""

import random
from datetime import date

import pytest

import mloop
from tests import reference
from tests.support import parts


def words(_, line):
    for word in line.split():
        yield word, 1


def pairs(_, line):
    found = line.split()
    for index in range(1, len(found)):
        yield (found[index - 1], len(found[index])), index


def mixed(_, line):
    for word in line.split():
        yield None if word == "w7" else word if len(word) % 2 else len(word), 1 if word < "w5" else 2


def days(offset, line):
    yield date(2000, 1, 1 + len(line) % 28), offset


def equal_across_types(offset, line):
    yield (1.0 if 50_000 < offset < 150_000 else True if offset > 250_000 else 1, line[:2]), offset


def falls_back(offset, line):
    for word in line.split():
        yield word, 1
        if word == "w13":
            yield str(2**70 + offset), 3


def total(key, values):
    yield key, sum(values)


def last(key, values):
    yield key, list(values)[-1]


@pytest.mark.parametrize(
    ("mapper", "reducer"),
    [
        (words, total),
        (pairs, last),
        (mixed, total),
        (days, last),
        (equal_across_types, last),
        (falls_back, total),
    ],
)
def test_any_split_and_memory_gives_the_same_bytes(mapper, reducer, write, monkeypatch):
    chance = random.Random(0)

    def word():
        return f"w{int(chance.paretovariate(0.3)) % 9000}" + chance.choice(["", "", "é", "-" * 19, "\0"])

    data = "".join(" ".join(word() for _ in range(chance.randrange(9))) + "\n" for _ in range(9000)).encode()
    path, records = write("in.txt", data), reference.text_records(data)
    # The reference orders no dates, and these order as their text does.
    monkeypatch.setattr(
        reference, "order", lambda key, order=reference.order: order(str(key) if type(key) is date else key)
    )
    expected = reference.map_reduce(records, mapper, reducer)
    mloop.Job(mapper, reducer).run(path, "plain", workers=0, reducers=2)
    monkeypatch.setenv("MLOOP_COMPILE", "always")
    for index, (combiner, size, memory) in enumerate(
        [(reducer, "1M", "512M"), (reducer, "90K", "8M"), (None, "1M", "8M")]
    ):
        job = mloop.Job(mapper, reducer, combiner=combiner)
        result = job.run(path, f"out{index}", workers=1, reducers=2, split_size=size, memory=memory)
        assert list(map(repr, result)) == list(map(repr, expected))
        assert parts(f"out{index}") == parts("plain")
