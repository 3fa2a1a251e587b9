"""Check which engines and languages are ready on this machine, and say how to install what is missing.

Without a NAME, it checks everything, and the exit status is 0. With names, it checks only those,
and the exit status is 1 if one of them is not ready.

examples:
  mloop doctor
  mloop doctor hadoop sml
"""

import argparse
import textwrap

from mloop.base.errors import MLoopError, Refused
from mloop.tools.doctor import CHECKS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"what to check: {', '.join(CHECKS)}")


def run(args: argparse.Namespace) -> int:
    for name in args.names:
        if name not in CHECKS:
            raise Refused(f"there is no check {name!r}; choose from {', '.join(CHECKS)}")
    all_ready = True
    for name in args.names or CHECKS:
        try:
            state, text = "ready", CHECKS[name]()
        except MLoopError as error:
            state, text, all_ready = "missing", str(error), False
        print(f"{name:<9}{state:<9}{textwrap.indent(text, ' ' * 18).lstrip()}", flush=True)
    return 0 if all_ready or not args.names else 1
