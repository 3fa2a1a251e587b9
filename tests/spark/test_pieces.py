import random

import pytest

from mloop.base.errors import TaskError
from mloop.engines.spark import pieces


def shuffled(rng, write):
    """Return each partition's pieces in a random order, and what each map wrote for it."""
    sent, expected = {0: [], 1: []}, {0: [b""] * 4, 1: [b""] * 4}
    for task in range(4):
        content, extents = b"", []
        for partition in [*rng.choices([0, 1], k=6), 0, 1]:
            data = rng.randbytes(rng.randrange(1, 40))
            extents.append((partition, len(content), len(data)))
            content += data
            expected[partition][task] += data
        for partition, piece in pieces.cut(task, write(f"map-{task}", content), extents):
            sent[partition].append(piece)
    for some in sent.values():
        rng.shuffle(some)
    return sent, expected


@pytest.mark.parametrize("seed", range(5))
def test_pieces_in_any_order_give_the_maps_bytes_in_input_order(write, monkeypatch, tmp_path, seed):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 7)
    sent, expected = shuffled(random.Random(seed), write)
    for partition, some in sent.items():
        segments, reports = pieces.join([*some, pieces.of_report(b"report")], "joined")
        joined = (tmp_path / "joined").read_bytes()
        assert [joined[at : at + size] for _, _, at, size in segments] == expected[partition]
        assert reports == [b"report"]
    with pytest.raises(TaskError, match="Spark delivered"):
        pieces.join(sent[0][1:], "joined")
