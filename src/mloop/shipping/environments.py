"""A prebuilt Python environment for the nodes, in an archive from conda-pack or venv-pack."""

import json
import re
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from mloop.base.errors import Refused
from mloop.base.folders import cache_folder
from mloop.shipping.files import appearing_whole, sha256
from mloop.shipping.layers import Layer, digest

ROLE = "environment"
# YARN decides by these how to unpack a file.
_SUFFIXES = (".tar.gz", ".tgz", ".tar", ".zip")
_PACKAGE = re.compile(r"lib/python(3\.\d+)/site-packages/([^/-]+)-[^/]*\.(?:dist|egg)-info")
_LIBRARY = re.compile(r"lib/python(3\.\d+)/site-packages(?:/|$)")


class Environment(NamedTuple):
    layer: Layer
    packages: frozenset[str]
    """The distributions that it holds, which need not be sent."""


def _names(path: Path) -> list[str]:
    try:
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as zipped:
                return zipped.namelist()
        with tarfile.open(path) as tar:
            return [member.name.removeprefix("./") for member in tar]
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise Refused(f"--node-environment {path} is not a whole archive: {error}") from None


def _survey(path: Path) -> dict[str, list[str]]:
    """Reading a large archive takes seconds, so what it holds is kept until the file changes."""
    status = path.stat()
    version = str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    kept = cache_folder("layers") / f"{ROLE}-{digest(repr(version))}.json"
    if not kept.exists():
        names = _names(path)
        survey = {
            "content": [sha256(path).hex()],
            "interpreters": [name for name in names if name == "bin/python"],
            "versions": sorted({found[1] for name in names if (found := _LIBRARY.match(name))}),
            "packages": sorted({canonicalize_name(m[2]) for name in names if (m := _PACKAGE.match(name))}),
        }
        with appearing_whole(kept) as partial:
            partial.write_text(json.dumps(survey))
    return dict(json.loads(kept.read_text()))


def packed(archive: str) -> Environment:
    """Return the environment in an archive, or refuse one that could not run the job."""
    path = Path(archive).expanduser().absolute()
    if not path.is_file():
        raise Refused(f"--node-environment {archive} is not a file on this machine")
    if not (suffix := next((suffix for suffix in _SUFFIXES if path.name.endswith(suffix)), None)):
        raise Refused(f"--node-environment {archive} must end in one of {', '.join(_SUFFIXES)}")
    survey = _survey(path)
    if not survey["interpreters"]:
        raise Refused(f"--node-environment {archive} has no bin/python; make it with conda-pack or venv-pack")
    version = "{}.{}".format(*sys.version_info)
    if survey["versions"] and version not in survey["versions"]:
        raise Refused(
            f"--node-environment {archive} has Python {survey['versions'][-1]}, and this is {version}. "
            "The job's functions travel as bytecode, so the two must be the same"
        )
    return Environment(
        Layer(ROLE, digest(*survey["content"]), lambda _: path, suffix), frozenset(survey["packages"])
    )
