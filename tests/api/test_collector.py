import pytest

import mloop
from mloop.languages.python.collector import Collector
from mloop.languages.python.counting import only_value


def ones(_, n):
    for key in range(n):
        yield key, 1
    yield n, 1


def chosen_value(_, n):
    yield n, 2 if n else 1


def chosen_pair(_, n):
    yield (n, n) if n else (n, 1)


def only_equal(_, n):
    yield n, 1
    yield n, True


def delegating(_, n):
    yield n, 1
    yield from [(n, 2)]


@pytest.mark.parametrize("mapper", [ones, chosen_value, chosen_pair, only_equal, delegating])
def test_only_a_value_that_is_certain_goes_uncollected(mapper):
    assert only_value(mapper) == ((1,) if mapper is ones else None)
    items = [0, 3, 40_000, 60]
    found = list(mloop.Job(mapper).run(mloop.items(items), workers=0))
    assert repr(found) == repr([pair for n in items for pair in mapper(0, n)])


@pytest.mark.parametrize("bad", [[], 0])
def test_a_counting_mapper_is_blamed_for_the_right_record(bad):
    def mapper(_, item):
        for _ in range(7):
            yield item if item == [] else 1 // item, 1

    with pytest.raises(mloop.JobFailed, match="record 3000 "):
        mloop.Job(mapper).run(mloop.items([1] * 3000 + [bad] + [1] * 99), workers=0, split_records=5000)


def test_large_keys_end_a_batch_when_counting():
    def mapper(_, text):
        yield text, 1

    batches = Collector(mapper, "the mapper").run(range(70), ["x" * 2**20] * 70)
    lengths = [len(collected.batch) for collected in batches]
    assert sum(lengths) == 70
    assert max(lengths) <= 3
