"""Recognizing tables whose folders still hold deleted rows, so that reading every file would be wrong."""

import os
import re
from contextlib import suppress

from mloop import fs
from mloop.base.errors import Refused
from mloop.fs import FileInfo

_LOGS = {"_delta_log": "a Delta table", ".hoodie": "a Hudi table"}
_ICEBERG_LOG = "metadata"


def _kind(folder: str) -> str | None:
    """Return the kind of table that has this folder in it."""
    name = os.path.basename(folder)
    if name == _ICEBERG_LOG and any(entry.path.endswith(".metadata.json") for entry in fs.ls(folder)):
        return "an Iceberg table"
    if re.fullmatch(r"delete_delta_\d+_\d+(_\w+)?", name):
        return "a transactional Hive table"
    return _LOGS.get(name)


def _refuse(table: str, folder: str) -> None:
    if kind := _kind(folder):
        raise Refused(
            f"{table} is {kind}, whose files also hold rows that were deleted or replaced. "
            "Export its current rows to plain Parquet, and run the job on that"
        )


def refuse_table(directory: str, entries: list[FileInfo]) -> None:
    for entry in entries:
        if entry.is_dir:
            _refuse(directory, entry.path)


def refuse_part_of_table(directory: str) -> None:
    """Refuse a directory that is a table, or one of a table's partitions."""
    table = fs.qualify(directory)
    while "=" in os.path.basename(table):
        table = os.path.dirname(table)
    logs = [(table, name) for name in _LOGS]
    if os.path.basename(table) == "data":
        logs.append((os.path.dirname(table), _ICEBERG_LOG))
    for table, name in logs:
        # The user may have rights to one partition only.
        with suppress(PermissionError):
            if not table.endswith(":") and fs.exists(log := os.path.join(table, name)):
                _refuse(table, log)
