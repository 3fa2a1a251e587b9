"""A plain in-memory MapReduce, written from the documented rules and sharing no code with MLoop."""

import copy
import json


def order(key):
    if key is None:
        return (0,)
    if isinstance(key, tuple):
        return (4, [order(field) for field in key])
    return (2 if isinstance(key, str) else 3 if isinstance(key, bytes) else 1, key)


def map_reduce(records, mapper, reducer=None, sort_values=None):
    mapped = [copy.deepcopy(pair) for key, value in records for pair in mapper(key, value) or ()]
    if reducer is None:
        return mapped
    groups = {}
    for key, value in mapped:
        groups.setdefault(key, []).append(value)
    if sort_values:
        groups = {key: sorted(values, key=lambda v: order(sort_values(v))) for key, values in groups.items()}
    return [pair for key in sorted(groups, key=order) for pair in reducer(key, iter(groups[key])) or ()]


def text_records(data):
    """Return the offset and the text of each line of a file's bytes."""
    records, offset = [], 0
    for line in data.splitlines(keepends=True):
        records.append((offset, line.rstrip(b"\r\n").decode("utf-8" if offset else "utf-8-sig")))
        offset += len(line)
    return records


def text(value):
    if isinstance(value, tuple):
        return b"\t".join(map(text, value))
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False).encode()
    return value if isinstance(value, bytes) else b"" if value is None else str(value).encode()


def text_output(pairs):
    return b"".join(b"\t".join(text(side) for side in pair if side is not None) + b"\n" for pair in pairs)
