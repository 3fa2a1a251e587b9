"""The helpers in `mrjob.parse`, for URIs and for what a task wrote to stderr."""

import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlparse as urlparse

from mloop.compat.mrjob.protocol import to_unicode

_S3 = re.compile(r"s3[an]?://([^/]*)/(.*)", re.DOTALL | re.IGNORECASE)
_REPORT = re.compile(r"reporter:(?:counter:([^,]*),([^,]*),(-?[0-9]+)|status:(.*))")


def is_uri(uri: str) -> bool:
    return bool(urlparse(uri).scheme) and "://" in uri


def is_s3_uri(uri: str) -> bool:
    return bool(_S3.fullmatch(uri))


def parse_s3_uri(uri: str) -> tuple[str, str]:
    """Return the bucket and the key."""
    if match := _S3.fullmatch(uri):
        return match[1], match[2]
    raise ValueError(f"{uri} is not of the form s3://bucket/key")


def to_uri(path_or_uri: str) -> str:
    return path_or_uri if is_uri(path_or_uri) else Path(os.path.abspath(path_or_uri)).as_uri()


def parse_mr_job_stderr(
    stderr: bytes | Iterable[bytes], counters: dict[str, dict[str, int]] | None = None
) -> dict[str, Any]:
    """Sort a task's lines into `counters`, by group and name, `statuses` and `other`."""
    found: dict[str, Any] = {"counters": {} if counters is None else counters, "statuses": [], "other": []}
    for line in map(to_unicode, io.BytesIO(stderr) if isinstance(stderr, bytes) else stderr):
        if not (report := _REPORT.fullmatch(line.rstrip("\r\n"))):
            found["other"].append(line)
        elif report[3]:
            group = found["counters"].setdefault(report[1], {})
            group[report[2]] = group.get(report[2], 0) + int(report[3])
        else:
            found["statuses"].append(report[4])
    return found
