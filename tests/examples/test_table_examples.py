"""The examples whose output is more than lines of text."""

import json
import random
import statistics
from collections import defaultdict
from datetime import date
from pathlib import Path

import duckdb

from tests.support import EXAMPLES, output_lines


def test_daily_statistics(on_local, write):
    rng, lines, groups = random.Random(3), ["garbage"], defaultdict(list)
    for _ in range(2000):
        client, day, page = f"10.0.0.{rng.randrange(90)}", rng.randrange(1, 4), f"/{rng.randrange(5)}"
        status, size = rng.choice([200, 404, 500]), rng.randrange(50)
        lines.append(
            f'{client} - - [0{day}/Mar/2025:09:00:05 +0000] "GET {page}?a=1 HTTP/1.1" {status} {size or "-"}'
        )
        groups[date(2025, 3, day), page].append((status >= 400, size, client))
    expected = []
    for key, hits in sorted(groups.items()):
        errors, sizes, clients = zip(*hits, strict=True)
        expected.append(
            (*key, len(hits), sum(errors), sum(sizes), len(set(clients)), statistics.median(sizes))
        )
    log = write("log", "\n".join(lines))
    on_local("run", EXAMPLES / "daily_stats.py", log, "-o", "out", "--split-size", "50K", "--reducers", 2)
    query = (
        "select day, page, hits, errors, bytes, visitors, median_bytes from 'out/*/*.parquet' order by all"
    )
    assert duckdb.sql(query).fetchall() == expected
    assert Path("out/_malformed/part-m-00000").read_text() == "garbage\n"


def test_corpus_cleaning(on_local, write):
    rng = random.Random(4)
    texts = [" ".join(f"w{rng.randrange(1000)}" for _ in range(80)) for _ in range(30)]
    # Half of a text is too little to be its copy.
    kept = [{"text": text} for text in (*texts, texts[0][:200] + texts[1][200:])]
    rejected = [{"text": texts[0].upper() + " more"}, {"text": "too short"}, {"text": texts[7]}, {"url": "a"}]
    write("in/a", "".join(json.dumps(document) + "\n" for document in kept))
    write("in/b", "".join(json.dumps(document) + "\n" for document in rejected))
    on_local("run", EXAMPLES / "clean_corpus.py", "in", "-o", "out", "--split-size", "5K")
    assert list(map(json.loads, output_lines("out"))) == kept
    parts = sorted(Path("out/_rejected").iterdir())
    found = [json.loads(line) for part in parts for line in part.read_text().splitlines()]
    assert [entry["document"] for entry in found] == rejected
    assert [entry["reason"] for entry in found[:2]] == ["near-duplicate of in/a, byte 0", "too short"]
