"""The examples, each against an answer found another way."""

import itertools
import random
from collections import Counter

import pytest

from tests.support import EXAMPLES, ROOT

pytestmark = pytest.mark.sml

SML = EXAMPLES / "sml"


@pytest.fixture
def lines_of(on_local, sml_compiler):
    def run(name, *arguments):
        return on_local("run", SML / name, *arguments, "--sml-compiler", sml_compiler).stdout.splitlines()

    return run


def test_word_count(lines_of):
    path = ROOT / "docs" / "architecture.md"
    counts = Counter(path.read_bytes().split())
    expected = [f"{word.decode()}\t{count}" for word, count in sorted(counts.items())]
    assert lines_of("wordcount.sml", path, "--reducers", 3, "--split-size", 1000) == expected


def test_summation_beyond_64_bits(lines_of, write):
    ranges = [(1, 100_000), (10**20, 10**20 + 1000), (5, 4)]
    data = write("in.txt", "".join(f"{first} {last}\n" for first, last in ranges))
    total = sum((first + last) * (last - first + 1) // 2 for first, last in ranges)
    assert lines_of("sum.sml", data, "--split-records", 1) == [f"sum\t{total}"]


def graph_search():
    """Return the input of a random graph, and the lines that the search must end with."""
    rng = random.Random(5)
    edges = {node: rng.sample(range(60), rng.randrange(5)) for node in range(60)}
    edges[0] = [1, 2, 3]
    distances, queue = {0: 0}, [0]
    for node in queue:
        for neighbour in edges[node]:
            if neighbour not in distances:
                distances[neighbour] = distances[node] + 1
                queue.append(neighbour)
    assert 30 < len(distances) < 60

    def line(node, state):
        return f"{node}\t{','.join(map(str, edges[node])) or 'NULL'}|{state}"

    unseen = "Integer.MAX_VALUE|WHITE"
    start = "".join(line(node, unseen if node else "0|GRAY") + "|\n" for node in edges)
    return start, sorted(line(n, f"{distances[n]}|BLACK" if n in distances else unseen) for n in edges)


def test_graph_search(lines_of, write):
    start, expected = graph_search()
    assert lines_of("graph.sml", write("in.txt", start), "--until-zero", "gray") == expected


def queens(size):
    boards = itertools.permutations(range(1, size + 1))
    return [
        "-".join(map(str, rows)) + "\t"
        for rows in boards
        if all(abs(a - b) != j - i for (i, a), (j, b) in itertools.combinations(enumerate(rows), 2))
    ]


@pytest.mark.parametrize("size", [4, 7])
def test_queens(lines_of, write, size):
    chain = ["--param", f"size={size}", "--repeat", 5, "--then", SML / "queen2.sml"]
    assert lines_of("queen.sml", write("in.txt", "START\n"), *chain) == queens(size)


def genes():
    """Return a FASTA file, and the lines for its sequences."""
    rng = random.Random(6)
    text, expected = "", []
    for number in range(40):
        rows = ["".join(rng.choices("ACGT", k=60)) for _ in range(rng.randrange(6))]
        text += "\n".join([f">gene {number}", *rows]) + "\n"
        bases = "".join(rows)
        expected.append(f"gene {number}\t{100 * sum(map(bases.count, 'GC')) // max(1, len(bases))}% GC")
    return text, expected


def test_fasta(lines_of, write):
    text, expected = genes()
    assert lines_of("fasta.sml", write("in.fasta", text), "--split-size", 150) == expected
