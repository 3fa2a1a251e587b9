"""Numbers of any size count against memory."""

from decimal import Decimal

import pytest

from mloop.core.batch import BATCH_BYTES
from mloop.languages.python.collector import Collector

LARGE = 1 << 800_000


@pytest.mark.parametrize("small_ones", [0, 300])
@pytest.mark.parametrize(
    "pair",
    [
        lambda n: ("k", n),
        lambda n: (n, 1),
        lambda n: (("k", n), 1),
        lambda n: ("k", ("a", n)),
        lambda n: ("k", {"a": n}),
        lambda n: ("k", [n]),
        lambda n: ("k", [n, *range(9)]),
        lambda n: ("k", LARGE if n >= LARGE else n),
        lambda n: ("k", Decimal("7" * 240_000 if n >= LARGE else n)),
    ],
)
def test_large_numbers_fill_a_batch(pair, small_ones):
    def mapper(number, _):
        yield pair(number if number < small_ones else LARGE + number)

    numbers = range(small_ones + 250)
    batches = [each.batch for each in Collector(mapper, "mapper").run(numbers, numbers)]
    assert sum(map(len, batches)) == len(numbers)
    assert len(batches) > 3
    assert max(batch.keys.nbytes + batch.values.nbytes for batch in batches) < 2 * BATCH_BYTES + 10**7
