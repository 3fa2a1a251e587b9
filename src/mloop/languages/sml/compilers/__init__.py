"""Choosing between MLton and Poly/ML."""

import shutil

from mloop.base.errors import Refused
from mloop.languages.sml.compilers.base import Compiler
from mloop.languages.sml.compilers.mlton import MLton
from mloop.languages.sml.compilers.polyml import PolyML

# In order of preference: MLton's programs are faster.
_COMPILERS: dict[str, tuple[type[MLton | PolyML], str]] = {
    "mlton": (MLton, "mlton"),
    "polyml": (PolyML, "poly"),
}
_ADVICE = {
    "mlton": "MLton: `dnf install mlton`, `brew install mlton`, or a release from mlton.org",
    "polyml": "Poly/ML: `apt install polyml libpolyml-dev g++` on Debian or Ubuntu, or `brew install polyml`",
}


def installed() -> dict[str, Compiler]:
    """Return the compilers on PATH by their option's value, best first."""
    return {
        option: kind(command)
        for option, (kind, name) in _COMPILERS.items()
        if (command := shutil.which(name))
    }


def choose(option: str | None) -> Compiler:
    """Return the compiler that `--sml-compiler` names, or else the best one installed."""
    if option is not None and option not in _COMPILERS:
        raise Refused(f"unknown Standard ML compiler {option!r}: use {' or '.join(_COMPILERS)}")
    wanted = [option] if option else list(_COMPILERS)
    found = installed()
    for name in wanted:
        if name in found:
            return found[name]
    commands = " or ".join(_COMPILERS[name][1] for name in wanted)
    advice = "".join(f"\n    {_ADVICE[name]}" for name in wanted)
    raise Refused(
        f"a Standard ML job needs a compiler, and there is no {commands} on PATH. To get one:{advice}"
    )
