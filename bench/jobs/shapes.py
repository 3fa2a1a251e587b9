"""Jobs of shapes that word count does not show. MLoop and Dask run these same functions."""

from itertools import pairwise
from operator import add

ROUNDS = 50


def word_pairs(_, line):
    for pair in pairwise(line.split()):
        yield pair, 1


def words_and_lengths(_, line):
    for word in line.split():
        yield word if len(word) % 2 else len(word), 1


def line_statistics(_, line):
    words = line.split()
    if words:
        yield words[0], {"lines": 1, "words": len(words), "longest": len(line)}


def merge_statistics(a, b):
    longest = max(a["longest"], b["longest"])
    return {"lines": a["lines"] + b["lines"], "words": a["words"] + b["words"], "longest": longest}


def quarters(_, line):
    for start in range(11, 99, 22):
        yield line[start : start + 22], 1


def letters(_, line):
    for word in line.split():
        yield "letters", len(word)


def page_bytes(_, row):
    yield row["page"], int(row["bytes"])


def seed(_, line):
    yield int(line), int(line)


def spread(cell, amount):
    """One round of the loop: each cell passes half of its amount to another."""
    yield cell, amount - amount // 2
    yield (7 * cell + 1) % 1000, amount // 2


# Name: the input's format, the mapper, and the function that merges two values of one key.
SHAPES = {
    "tuple-keys": ("text", word_pairs, add),
    "mixed-keys": ("text", words_and_lengths, add),
    "dict-values": ("text", line_statistics, merge_statistics),
    "distinct-keys": ("text", quarters, add),
    "hot-key": ("text", letters, add),
    "csv": ("csv", page_bytes, add),
    "jsonl": ("jsonl", page_bytes, add),
    "loop": ("text", seed, add),
}
