"""Each example with a seeded input, and its answer worked out without MapReduce.

A case writes its input below a folder, and returns the arguments of `mloop run` and a check of the lines
that come out. `small` asks for the fewest rounds, since each is slow on a cluster.
"""

import csv
import json
import math
import random
import sqlite3
from collections import Counter, deque
from datetime import UTC, datetime, timedelta, timezone
from itertools import combinations, pairwise, permutations

import numpy as np
import pytest


def _file(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def _exactly(expected):
    def check(lines):
        assert lines == list(expected)

    assert expected
    return check


def _in_any_order(expected):
    return lambda lines: _exactly(sorted(expected))(sorted(lines))


def _fields(lines):
    return [line.split("\t") for line in lines]


def summation(folder, small):
    first = 2**70
    path = _file(folder / "ranges", [f"{first} {first + 999}", "", "-5 1000"])
    total = 1000 * first + 999 * 1000 // 2 + 1000 * 1001 // 2 - 15
    return ["sum.py", path, "--split-records", 2], _exactly([f"sum\t{total}"])


def graph(folder, small):
    rng = random.Random(1)
    edges = {node: rng.sample(range(200), rng.randrange(4)) for node in range(200)} | {0: [1, 2, 3]}
    if small:
        edges = {0: [1, 2], 1: [0, 2], 2: [], 3: [0]}
    distances, queue = {0: 0}, deque([0])
    while queue:
        node = queue.popleft()
        for neighbour in edges[node]:
            if neighbour not in distances:
                distances[neighbour] = distances[node] + 1
                queue.append(neighbour)
    assert 1 < len(distances) < len(edges)

    def line(node, known, color):
        state = f"{known[node]}|{color}" if node in known else "Integer.MAX_VALUE|WHITE"
        return f"{node}\t{','.join(map(str, edges[node])) or 'NULL'}|{state}"

    # The thesis ends its lines with a bar.
    path = _file(folder / "graph", [line(node, {0: 0}, "GRAY") + "|" * (node % 2) for node in edges])
    return ["graph.py", path], _in_any_order([line(node, distances, "BLACK") for node in edges])


def queens(folder, small):
    solutions = sum(
        all(abs(rows[a] - rows[b]) != b - a for a, b in combinations(range(7), 2))
        for rows in permutations(range(7))
    )
    rounds = ["--param", "rounds=0"] if small else []
    return ["queens.py", "--param", "size=7", *rounds], _exactly([f"solutions\t{solutions}"])


def anagrams(folder, small):
    rng = random.Random(2)
    words = ["".join(rng.choices("abcdé", k=rng.randint(1, 4))) for _ in range(150)]
    path = _file(folder / "words", [f"{a.upper()}, {b}!" for a, b in pairwise(words)])
    families = {tuple(sorted({b for b in words if Counter(a) == Counter(b)})) for a in words}
    expected = [f"{''.join(sorted(family[0]))}\t{','.join(family)}" for family in families if family[1:]]
    return ["anagrams.py", path], _in_any_order(expected)


def _numbers(folder):
    numbers = np.random.default_rng(3).integers(-120, 120, (100, 5))
    return _file(folder / "numbers", [" ".join(map(str, row)) for row in numbers]), numbers.ravel()


def histogram(folder, small):
    path, numbers = _numbers(folder)
    counts, starts = np.histogram(numbers, range(-125, 126, 25))
    expected = [f"{start}\t{start + 24}\t{count}" for start, count in zip(starts, counts, strict=False)]
    return ["histogram.py", path, "--param", "width=25"], _in_any_order(expected)


def filtering(folder, small):
    lines = [f"line {number * 37 % 101}" for number in range(300)]
    expected = [line for line in lines if line[-1] in "37"]
    return ["filter.py", _file(folder / "lines", lines), "--param", "pattern=[37]$"], _exactly(expected)


def total_sort(folder, small):
    path, numbers = _numbers(folder)
    return ["sort.py", path, "--reducers", 2], _exactly([str(number) for number in np.sort(numbers)])


def tfidf(folder, small):
    counts = np.random.default_rng(4).poisson(0.8, (4, 12))
    counts[:, 0], counts[0] = 1, counts[0] + 1
    (folder / "texts").mkdir()
    for document, row in enumerate(counts):
        _file(folder / f"texts/{document}", [f"W{word}. " * count for word, count in enumerate(row)])
    weights = counts / counts.sum(axis=1, keepdims=True) * np.log(len(counts) / (counts > 0).sum(axis=0))

    def check(lines):
        found = {
            (int(path[-1]), int(word[1:])): weight
            for word, postings in _fields(lines)
            for path, weight in json.loads(postings).items()
        }
        assert found == pytest.approx({(d, w): weights[d, w] for d, w in np.argwhere(counts)}, abs=1e-6)

    return ["tfidf.py", folder / "texts"], check


def sessions(folder, small):
    """The sessions are made first, and the log from them."""
    rng = random.Random(5)
    log, expected = ["not a hit", '192.0.2.1 - - [03/Mar/2025:09:10:00 +0000] "-" 408 0'], []
    for client in (f"192.0.2.{number}" for number in range(12)):
        time = int(datetime(2024, 12, 31, 20, tzinfo=UTC).timestamp())
        for _ in range(rng.randint(1, 4)):
            start = time = time + rng.choice([1801, 9000])
            hits = rng.randint(1, 5)
            for hit in range(hits):
                time += rng.choice([1, 59, 1800]) if hit else 0
                zone = timezone(timedelta(minutes=rng.choice([0, -300, 330])))
                stamp = f"{datetime.fromtimestamp(time, zone):%d/%b/%Y:%H:%M:%S %z}"
                log.append(f'{client} - - [{stamp}] "GET /{time} HTTP/1.1" 200 5 "-" "curl/8"')
            expected.append(f"{client}\t{start}\t{time - start}\t{hits}\t/{start}")
    rng.shuffle(log)
    return ["sessions.py", _file(folder / "log", log)], _in_any_order(expected)


def join(folder, small):
    rng = random.Random(6)
    customers = [(f"{number:03}", f'Name, "{number}"\nÉ', rng.choice(["FR", "VN"])) for number in range(20)]
    orders = [(number, f"{rng.randrange(5, 25):03}", rng.randrange(999) / 4) for number in range(60)]
    with open(folder / "customers.csv", "w", newline="") as file:
        csv.writer(file).writerows([("id", "name", "country"), *customers])
    rows = [json.dumps(dict(zip(["id", "customer", "total"], order, strict=True))) for order in orders]
    database = sqlite3.connect(":memory:")
    database.executescript("create table c (id, name, country); create table o (id, customer, total)")
    database.executemany("insert into c values (?, ?, ?)", customers)
    database.executemany("insert into o values (?, ?, ?)", orders)
    query = "select o.id, total, name, country from o join c on c.id = customer order by o.id"
    expected = [
        dict(zip(["order", "total", "name", "country"], row, strict=True)) for row in database.execute(query)
    ]
    database.close()

    def check(lines):
        assert sorted(map(json.loads, lines), key=lambda row: row["order"]) == expected

    return ["join.py", folder / "customers.csv", _file(folder / "orders.jsonl", rows)], check


def pagerank(folder, small):
    rng = random.Random(7)
    rounds, size = 1 if small else 8, 30
    # Page 1 has no links, pages from 25 on have no line, and page 0 has two lines.
    lines = [(0, range(25, size)), (1, [])] + [(p, rng.sample(range(25), 3)) for p in (0, *range(2, 25))]
    links = np.zeros((size, size))
    for page, targets in lines:
        links[list(targets), page] += 1
    links[:, links.sum(axis=0) == 0] = 1
    ranks = np.ones(size)
    for _ in range(rounds):
        ranks = 0.15 + 0.85 * (links / links.sum(axis=0)) @ ranks

    def check(found):
        assert len(found) == size
        assert {int(p): float(r) for p, r in _fields(found)} == pytest.approx(
            dict(enumerate(ranks)), abs=1e-6
        )

    path = _file(folder / "links", [" ".join(map(str, [page, *targets])) for page, targets in lines])
    return ["pagerank.py", path, "--param", f"rounds={rounds}"], check


def sweep(folder, small):
    exact = {
        (days, people): 1 - math.perm(days, people) / days**people
        for days in (365, 669)
        for people in (10, 23, 40, 60)
    }

    def check(lines):
        # Four standard errors of 8 x 500 trials.
        assert {(int(d), int(p)): float(x) for d, p, x in _fields(lines)} == pytest.approx(exact, abs=0.032)

    return ["sweep.py", "--param", "trials=500"], check


CASES = [
    pagerank,
    graph,
    tfidf,
    queens,
    join,
    sweep,
    total_sort,
    summation,
    anagrams,
    histogram,
    filtering,
    sessions,
]
