"""Signs that the first row of a CSV file is no header. They lead to an error, never to a guess."""

import re
from collections.abc import Sequence
from itertools import pairwise

_NUMBER = r"[-+]?[$€£]?(\d+([.,]\d+)*|\.\d+)([eE][-+]?\d+)?"
_KINDS = re.compile(
    r"(?P<year>(1[6-9]|20)\d\d)"
    rf"|(?P<number>{_NUMBER})"
    rf"|(?P<percentage>{_NUMBER}%)"
    r"|(?P<date>\d{1,4}[-/]\d\d?[-/]\d{1,4}([ T]\d.*)?|\d\d?:\d\d(:\d\d.*)?)"
    r"|(?P<address>\S+@\S+\.\w+|https?://\S+)"
    r"|(?P<truth>(?i:true|false))"
)


def _kind(field: str) -> str | None:
    """Return what kind of value a field is, with a mark if it is quoted; None for any other text."""
    match = _KINDS.fullmatch(field.strip('"'))
    return match and f"{match.lastgroup}{field[0] if field[0] == chr(34) else ''}"


def are_names(first: Sequence[str]) -> bool:
    """Say whether a row raises no doubt, whatever follows it."""
    return not first[0].startswith("#") and not any(map(_kind, first))


def _are_numbered(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Say whether names count up, as pandas writes them for a matrix, above rows that do not."""
    numbered = [index for index, field in enumerate(first) if _kind(field)]
    if len(numbered) < 2 or not all(first[index].isdecimal() for index in numbered):
        return False
    if any(int(first[left]) + 1 != int(first[right]) for left, right in pairwise(numbered)):
        return False
    return not first[0] or (bool(below) and all("." in row[index] for row in below for index in numbered))


def _has_index(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Say whether a column without a name numbers the rows, as the index from pandas does."""
    return not first[0] and len(below) > 1 and all(row[0] == str(n) for n, row in enumerate(below))


def value_in(first: Sequence[str], below: Sequence[Sequence[str]]) -> str | None:
    """Return a field of the first row that is like the values below it. Fields still have their quotes.

    Years, dates and percentages are good names for columns of other values, as in `country,2019,2020`.
    """
    below = [row for row in below if len(row) == len(first)]
    if _are_numbered(first, below) or _has_index(first, below):
        return None
    for index, field in enumerate(first):
        if (kind := _kind(field)) is None:
            continue
        kinds = [_kind(row[index]) for row in below if row[index]]
        if kind.startswith("number"):
            kinds = [other and other.replace("year", "number") for other in kinds]
        if not kinds:
            is_alike = not below and kind in ("number", "percentage")
        elif kind.startswith("year"):
            is_alike = kinds.count(kind) == len(kinds)
        else:
            is_alike = 2 * kinds.count(kind) >= len(kinds)
        if is_alike:
            return field
    return None


def is_comment(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Say whether a row that starts with `#` may be a comment. `#` and `#id` are also common as names."""
    if not first[0].startswith("#") or not below:
        return False
    second = below[0]
    if len(second) != len(first) or second[0].startswith("#"):
        return True
    has_values = any(_kind(field) not in (None, "year") for field in second)
    return first[0] != "#" and not (has_values and (len(below) == 1 or value_in(second, below[1:])))
