import os
import random
from collections import Counter

import pytest

from mloop.base.errors import TaskError
from mloop.core import columns, keys, spill
from mloop.core.batch import Batch
from tests import reference
from tests.generators import KEYS


def batches(found, rows):
    for start in range(0, len(found), rows):
        some = found[start : start + rows]
        yield Batch(keys.from_python(some), columns.from_python(range(start, start + len(some))))


@pytest.mark.parametrize("kind", ["few words", "urls", "one key", "numbers"])
def test_several_levels_of_merging_keep_ties_in_input_order(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "FAN_IN", 3)
    rng = random.Random(3)
    found = [KEYS[kind](rng) for _ in range(3000)]
    statistics = Counter()
    merged = spill.external_sort(batches(found, 70), 1, str(tmp_path), statistics)
    expected = sorted(zip(found, range(3000), strict=True), key=lambda pair: reference.order(pair[0]))
    assert repr([pair for batch in merged for pair in batch.pairs()]) == repr(expected)
    assert statistics["spilled_bytes"] > 0
    assert not os.listdir(tmp_path)


def test_a_corrupt_spill_is_detected(tmp_path):
    def damaging():
        yield from batches(list(range(9000)), 3000)
        for descriptor in os.listdir("/proc/self/fd"):
            if os.path.realpath(f"/proc/self/fd/{descriptor}").startswith(f"{tmp_path}/"):
                os.pwrite(int(descriptor), b"\xee", 100)

    with pytest.raises(TaskError, match="a spill file in .* is corrupt"):
        list(spill.external_sort(damaging(), 1, str(tmp_path), Counter()))


@pytest.mark.parametrize(("memory", "spills"), [(2_000_000, False), (600_000, False), (200_000, True)])
def test_runs_stay_in_memory_while_they_fit(tmp_path, memory, spills):
    found = [f"{n:0100}" for n in random.Random(5).choices(range(50), k=3000)]
    statistics = Counter()
    merged = spill.external_sort(batches(found, 20), memory, str(tmp_path), statistics)
    assert [pair for batch in merged for pair in batch.pairs()] == sorted(
        zip(found, range(3000), strict=True)
    )
    assert bool(statistics["spilled_bytes"]) == spills
