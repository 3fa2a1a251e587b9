"""Which of the driver's environment variables reach workers that have an environment of their own."""

import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import CodeType

from mloop.base.errors import Refused
from mloop.shipping.imports import codes_in
from mloop.shipping.payload import Withheld

_READERS = {"environ", "environb", "getenv", "expandvars"}
# These describe a machine, so each node keeps its own unless `--env` names them.
_OF_THE_MACHINE = {"PATH", "HOME", "PWD", "TMPDIR", "HOSTNAME", "SHELL", "CLASSPATH", "JAVA_HOME", "_"}
_OF_ITS_PROGRAMS = ("LD_", "PYTHON", "HADOOP_", "YARN_", "SPARK_", "KRB5", "VIRTUAL_ENV", "CONDA_")
_OF_THE_SESSION = (
    r"(?i)LANG(UAGE)?|(COLOR)?TERM.*|COLUMNS|LINES|.*_COLORS?|USER(NAME)?|LOGNAME|.*DISPLAY"
    r"|EDITOR|VISUAL|.*PAGER|LESS.*|BROWSER|CLICOLOR.*|SHLVL|OLDPWD|MAIL|TMUX.*|STY|DESKTOP_SESSION|OSTYPE"
    r"|TE?MP|SCRATCH|.*_TMPDIR|.*CACHE_?(DIR|HOME)?|MPL(BACKEND|CONFIGDIR)|IPYTHONDIR|TZDIR|_.*"
    r"|CI|GITHUB_ACTIONS|GITLAB_CI|.*_PROXY|.*_CA_BUNDLE|.*_THREADS?(_TIMEOUT)?|CC|CXX|(C|CXX|CPP|LD)FLAGS"
    r"|(LC|XDG|SSH|DBUS|GNOME|KDE|GTK|QT|WSL|SSL_CERT|OMP|KMP|MKL|OPENBLAS|CUDA|NVIDIA|SLURM|PBS|LMOD)_.*"
    r"|(MLOOP|PYTEST|COVERAGE|JPY|JUPYTER|PYCHARM|VSCODE|PYDEVD|PIP|UV|PYENV|SETUPTOOLS)_.*"
)
_SHORTEST_PREFIX = 3
_SECRET = r"(?i)TOKEN(?!IZ)|SECRET|PASS(W|PHRASE)|CREDENTIAL|(KEY|_PASS|_PWD|_PAT|_AUTH|_DSN)$"
_PASSWORD_IN_URL = r"://[^/\s]*:[^/\s]+@"
_SHORTEST_SECRET = 8
"""A shorter value may be found anywhere by chance."""


def given(env: Mapping[str, str | None]) -> dict[str, str]:
    """Return the values of the variables that `--env` names."""
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + (value or ""):
            raise Refused(f"--env takes NAME or NAME=VALUE, and {name!r} cannot be set")
        if value is None and name not in os.environ:
            raise Refused(f"--env {name} names a variable that is not set; write --env {name}=VALUE")
    return {name: os.environ[name] if value is None else value for name, value in env.items()}


def strings_in(values: Iterable[object]) -> Iterator[str]:
    """Yield the strings among some values, and in those that are short sequences."""
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, tuple | list | frozenset) and len(value) < 100:
            yield from (member for member in value if isinstance(member, str))


def named(codes: Iterable[CodeType], values: Iterable[object], environment: Iterable[str]) -> frozenset[str]:
    """Return the variables that some code spells out, itself or in `values`, if it reads any at all."""
    codes = [inner for code in codes for inner in codes_in(code)]
    if all(_READERS.isdisjoint(code.co_names) for code in codes):
        return frozenset()
    strings = set(strings_in([*values, *(constant for code in codes for constant in code.co_consts)]))
    # As in f"APP_{name}".
    prefixes = tuple(text for text in strings if len(text) >= _SHORTEST_PREFIX and text.endswith("_"))
    return frozenset(
        name
        for name in environment
        if (name in strings or name.startswith(prefixes)) and not _is_the_machines(name)
    )


def of_packages(packages: Iterable[str], environment: Mapping[str, str]) -> set[str]:
    """Return the variables that are named after packages, as POLARS_FMT_STR_LEN is.

    Native code reads them unseen. A path is about this machine, and a secret must be asked for.
    """
    prefixes = tuple(f"{package.upper()}_" for package in packages)
    return {
        name
        for name, value in environment.items()
        if name.startswith(prefixes)
        and not (os.path.isabs(value) or _is_secret(name, value))
        and not (_is_the_machines(name) or _describes_the_session(name, value))
    }


def _is_secret(name: str, value: str) -> bool:
    return bool(re.search(_SECRET, name) or re.search(_PASSWORD_IN_URL, value))


def secrets_in(data: bytes, environment: Mapping[str, str]) -> list[str]:
    """Return the variables that look like secrets and whose values are in a pickle."""
    return [
        name
        for name, value in environment.items()
        if _is_secret(name, value)
        and len(value) >= _SHORTEST_SECRET
        and not os.path.isabs(value)
        and os.fsencode(value) in data
    ]


def _describes_the_session(name: str, value: str) -> bool:
    """Say whether it is about the terminal, this installation or the like, which libraries do without."""
    return bool(re.fullmatch(_OF_THE_SESSION, name)) or value.startswith(sys.prefix + os.sep)


def _is_the_machines(name: str) -> bool:
    return name in _OF_THE_MACHINE or name.startswith(_OF_ITS_PROGRAMS)


def checksum(name: str) -> int:
    return zlib.crc32(os.fsencode(name))


def mark(value: str) -> int:
    """Return enough to tell two values apart, and too little to find a password by."""
    return checksum(value) & 0xFFFF


def zone(environment: Mapping[str, str]) -> bytes:
    name = environment.get("TZ", "/etc/localtime").removeprefix(":")
    path = Path(environment.get("TZDIR", "/usr/share/zoneinfo"), name)
    return path.read_bytes() if path.is_file() else b""


def withheld(environment: Mapping[str, str], sent: Iterable[str]) -> Withheld:
    marks = {
        checksum(name): None if _describes_the_session(name, environment[name]) else mark(environment[name])
        for name in environment.keys() - set(sent)
        if not _is_the_machines(name)
    }
    return Withheld(marks, zone(environment))


def adopt_zone(wanted: bytes, scratch: str) -> None:
    """Use the driver's time zone even if this machine has another, or lacks its file."""
    if wanted and wanted != zone(os.environ):
        Path(scratch, "zone").write_bytes(wanted)
        os.environ["TZ"] = f":{scratch}/zone"


def replace_all(environment: Mapping[str, str]) -> None:
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in environment.items() if os.environ.get(name) != value})


@contextmanager
def temporarily(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
