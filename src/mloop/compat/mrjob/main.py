"""Running a file or a module that was written for mrjob, as Python would."""

import os
import runpy
import sys

from mloop.base.errors import Refused
from mloop.compat.mrjob import aliases


def run_script(script: str, *arguments: str) -> None:
    if not os.path.isfile(script):
        raise Refused(f"job {script} does not exist; the job comes before its options and inputs")
    aliases.install()
    sys.argv[:] = [script, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    runpy.run_path(os.path.abspath(script), run_name="__main__")


def run_module(name: str, *arguments: str) -> None:
    aliases.install()
    sys.argv[:] = [name, *arguments]
    sys.path.insert(0, os.getcwd())
    runpy.run_module(name, run_name="__main__", alter_sys=True)
