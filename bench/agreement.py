"""Compares the outputs of contenders that print the same rows in different ways."""

import json
import math
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from bench import BenchError, outputs

_DECIMAL = re.compile(r"-?\d+\.(\d+)")

Row = list[str]


def _flatten(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _flatten(item)
    else:
        yield str(value)


def _fields(line: str, all_json: bool) -> Iterator[str]:
    for number, field in enumerate(line.split("\t")):
        if all_json or (number and field.startswith("{")):
            yield from _flatten(json.loads(field))
        else:
            yield field


def _read_rows(output: Path, all_json: bool) -> list[Row]:
    """Return the sorted rows of a folder of parts."""
    return sorted(list(_fields(line.decode(), all_json)) for line in outputs.read_parts(output))


def _close(ours: str, theirs: str) -> bool:
    """Floats that are added in another order, or rounded by another rule, may differ in the last place."""
    first, second = _DECIMAL.fullmatch(ours), _DECIMAL.fullmatch(theirs)
    if not (first and second):
        return ours == theirs
    last_place = 10.0 ** -max(len(first[1]), len(second[1]), 2)
    return math.isclose(float(ours), float(theirs), rel_tol=1e-9, abs_tol=1.01 * last_place)


def difference(ours: list[Row], theirs: list[Row]) -> str | None:
    """Describe the first pair of rows that differ."""
    for first, second in zip_longest(ours, theirs, fillvalue=["no row"]):
        if first != second and (len(first) != len(second) or not all(map(_close, first, second))):
            return f"{first} against {second}"
    return None


class Agreement:
    """Holds the first output for one input, which all the others must agree with."""

    def __init__(self) -> None:
        self._first: tuple[str, list[Row]] | None = None
        self._digest = ""
        self._agreed: set[str] = set()

    def digest(self, contender: str, output: Path, all_json: bool) -> str:
        """Check an output, and return a digest of all but its floats."""
        exact = outputs.digest(outputs.read_parts(output))
        if exact not in self._agreed:
            rows = _read_rows(output, all_json)
            if not self._first:
                self._first = contender, rows
                self._digest = outputs.digest(_DECIMAL.sub("", "\t".join(row)).encode() for row in rows)
            elif found := difference(rows, self._first[1]):
                raise BenchError(f"its output differs from that of {self._first[0]}: {found}")
            self._agreed.add(exact)
        return self._digest
