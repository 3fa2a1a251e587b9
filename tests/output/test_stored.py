"""What the first release stored is still read whole, and today's job stores the same."""

import json
import shutil
from pathlib import Path

import pytest

import mloop
from mloop.cli import main
from tests.support import parts

STORED = Path(__file__).with_name("version-1")
ROWS = [
    {"name": "Åse", "count": 3, "share": 0.25},
    {"name": 'say "hi", twice', "count": -1, "share": 1e-07},
    {"name": "", "count": 2**40, "share": 2.5},
]
RECORDS = {
    "text": [f"{key}\t{json.dumps(row, ensure_ascii=False)}" for key, row in enumerate(ROWS)],
    "csv": [{"key": str(key)} | {name: str(row[name]) for name in row} for key, row in enumerate(ROWS)],
    "jsonl": [{"key": key, "value": row} for key, row in enumerate(ROWS)],
    "parquet": [{"key": key} | row for key, row in enumerate(ROWS)],
}


def run(*options):
    assert main(["run", str(STORED / "job.py"), "-q", "--workers", "0", *options]) == 0


@pytest.mark.parametrize(
    "folder", [*RECORDS, *(f"text-{codec}" for codec in ("gzip", "bzip2", "xz", "zstd", "deflate"))]
)
def test_an_output_folder_is_read_whole(folder):
    format = folder.partition("-")[0]
    read = [record for _, record in mloop.Job(reader=format).run(STORED / folder, workers=0)]
    assert sorted(read, key=str) == RECORDS[format]


@pytest.mark.parametrize("format", ["text", "csv", "jsonl"])
def test_the_same_job_replaces_its_folder_with_the_same_bytes(format):
    shutil.copytree(STORED / format, "out")
    run("-o", "out", "--output-format", format, "--overwrite")
    assert parts("out") == parts(STORED / format)


def test_a_summary_keeps_every_field():
    def fields(value, path=()):
        items = (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        )
        return {(path, type(value))}.union(*(fields(item, (*path, name)) for name, item in items))

    run("-o", "out", "--summary", "summary.json")
    old, new = (json.loads(Path(folder, "summary.json").read_text()) for folder in (STORED, "."))
    assert fields(old) <= fields(new)
