import random

from mloop.engines.mpi.files import PIECE, pieces
from mloop.engines.slots import Segment


def _bytes(segments):
    return [(s.slot, s.path, at) for s in segments for at in range(s.offset, s.offset + s.size)]


def test_pieces_are_bounded_and_cover_the_segments_in_order():
    rng = random.Random(1)
    for _ in range(300):
        limit = rng.randint(1, 30)
        segments = [
            Segment(rng.randrange(3), rng.choice("ab"), rng.randrange(50), rng.randrange(40))
            for _ in range(rng.randrange(8))
        ]
        cut = list(pieces(segments, limit))
        assert _bytes(s for piece in cut for s in piece) == _bytes(segments)
        for piece in cut:
            assert 0 < sum(s.size for s in piece) <= limit
            assert len({s.slot for s in piece}) == 1


def test_a_partition_too_large_for_one_mpi_message_is_cut():
    cut = list(pieces([Segment(1, "map", 7, 5 << 30)]))
    assert len(cut) == (5 << 30) // PIECE
    assert cut[-1] == [Segment(1, "map", 7 + (5 << 30) - PIECE, PIECE)]


def test_small_segments_share_a_piece():
    assert len(list(pieces(Segment(1, f"map-{n}", 0, 100) for n in range(1000)))) == 1
