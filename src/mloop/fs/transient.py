"""Files that only MLoop reads, and that it soon removes."""

from typing import BinaryIO

from mloop import fs


def create(path: str) -> BinaryIO:
    return fs.open(path, "wb")
