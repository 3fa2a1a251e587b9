"""Running a file or a module that was written for mrjob, as Python would."""

import os
import runpy
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType

from mloop.base.errors import MLoopError, Refused
from mloop.compat.mrjob import aliases


def _execute(path: str) -> None:
    # Not `runpy.run_path`, which takes the module away before exit handlers and threads have ended.
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = path
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))


def _run(program: Callable[[], object]) -> int:
    """Return the exit status, having shown a failure without the frames that start the program."""
    aliases.install()
    aliases.pass_to_children()
    try:
        program()
    except (MLoopError, BrokenPipeError):
        raise
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            frames = frames.tb_next
        if type(error) is ImportError and (error.name or "").partition(".")[0] == "mrjob":
            error.add_note(f"MLoop's {error.name} does not have this name")
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


def run_script(script: str, *arguments: str) -> int:
    if not os.path.isfile(script):
        raise Refused(f"job {script} does not exist; the job comes before its options and inputs")
    sys.argv[:] = [script, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    return _run(partial(_execute, os.path.abspath(script)))


def run_module(name: str, *arguments: str) -> int:
    sys.argv[:] = [name, *arguments]
    sys.path.insert(0, os.getcwd())
    return _run(partial(runpy.run_module, name, run_name="__main__", alter_sys=True))
