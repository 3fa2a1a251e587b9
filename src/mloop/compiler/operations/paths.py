"""The parts of a file's name, from `os.path`."""

import posixpath
from typing import Annotated, Any

from mloop.compiler.table import in_python

Path = Annotated[Any, str]


@in_python(posixpath.basename)
def base_name(p: Path) -> Any:
    return p.rpartition("/")[2]


@in_python(posixpath.dirname)
def folder_name(p: Path) -> Any:
    head = p[: p.rfind("/") + 1]
    return head.rstrip("/") or head


@in_python(posixpath.splitext)
def stem_and_suffix(p: Path) -> Any:
    stem, dot, suffix = p.rpartition(".")
    # Dots at the start of a name begin no suffix.
    return (stem, dot + suffix) if "/" not in suffix and base_name(stem).strip(".") else (p, "")
