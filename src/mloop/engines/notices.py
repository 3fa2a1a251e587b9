"""Messages from tasks to the driver, as pickles in a job's private folder, where no socket joins them."""

import pickle
import secrets
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mloop import fs


def post(folder: str, notice: object) -> None:
    name = secrets.token_hex(8)
    with fs.open(f"{folder}/_{name}", "wb") as file:
        pickle.dump(notice, file)
    fs.rename(f"{folder}/_{name}", f"{folder}/{name}")


def collect(folder: str) -> Iterator[Any]:
    """Yield the notices, oldest first, and remove each, so that listing stays cheap in a long job."""
    for entry in sorted(fs.ls(folder), key=lambda entry: entry.modified):
        if not entry.path.startswith(f"{folder}/_"):
            with fs.open(entry.path, "rb") as file:
                notice = pickle.load(file)
            with suppress(FileNotFoundError):  # A removal that was sent twice.
                fs.remove(entry.path)
            yield notice
