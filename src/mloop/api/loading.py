"""Job files."""

import functools
import gc
import itertools
import os
import sys
import sysconfig
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from types import ModuleType
from typing import Any

from mloop.api import pending
from mloop.api.job import Job
from mloop.base.errors import JobFailed, MLoopError, Refused
from mloop.core.context import Params
from mloop.core.failures import user_traceback
from mloop.driver import session
from mloop.shipping import generators  # noqa: F401  # It notes the state of `random` before a job file runs.
from mloop.shipping.modules import TOP_LEVEL

Workflow = Callable[[list[str], dict[str, Any]], Any]

_numbers = itertools.count(1)


def _add_to_path(folder: str) -> None:
    """Let a job import its siblings, but not in place of the standard library: one may be `queue.py`."""
    if folder in sys.path:
        sys.path.remove(folder)
    standard = sysconfig.get_path("stdlib")
    after = [i for i, entry in enumerate(sys.path) if entry in (standard, f"{standard}/lib-dynload")]
    sys.path.insert(max(after, default=-1) + 1, folder)


def _execute(path: str) -> ModuleType:
    # A name that nothing can import makes its functions travel to the tasks by value.
    module = ModuleType(f"__mloop_job_{next(_numbers)}__")
    module.__file__ = os.path.abspath(path)
    sys.modules[module.__name__] = module
    _add_to_path(os.path.dirname(os.path.realpath(path)))
    try:
        with open(path, "rb") as file, redirect_stdout(sys.stderr):
            code = compile(file.read(), module.__file__, "exec", dont_inherit=True)
            setattr(module, TOP_LEVEL, code)
            exec(code, vars(module))
    except MLoopError:
        raise
    except (Exception, SystemExit) as error:
        raise Refused(f"cannot load {path}:\n{user_traceback(error)}") from None
    return module


def _is_workflow(main: Any, module: ModuleType) -> bool:
    import inspect

    if not callable(main):
        return False
    try:
        inspect.signature(main).bind([], {})
    except TypeError:
        # A script's own `main()` may stand beside its job.
        if not hasattr(module, "job"):
            problem = f"main{inspect.signature(main)} in {module.__file__} must take (inputs, params)"
            raise Refused(problem) from None
        return False
    return True


def _job_in(module: ModuleType, path: str) -> Job:
    job = getattr(module, "job", None)
    if not isinstance(job, Job):
        found = "defines no job" if job is None else f"defines job as a {type(job).__name__}"
        raise Refused(f"{path} {found}. Write job = mloop.Job(mapper, reducer), or a main(inputs, params)")
    return job if job.name else replace(job, name=os.path.basename(path).removesuffix(".py"))


def _open(path: str, sml_compiler: str | None) -> Job | ModuleType:
    if not os.path.isfile(path):
        raise Refused(f"job {path} " + ("is not a file" if os.path.exists(path) else "does not exist"))
    if path.endswith(".py"):
        return _execute(path)
    if not path.endswith((".sml", ".mlb")):
        raise Refused(f"job {path} must be a .py, .sml or .mlb file; the job comes before its inputs")
    from mloop.api.sml import load_job

    current = session.current()
    return load_job(path, sml_compiler or (current.options.sml_compiler if current else None))


def load(path: str | os.PathLike[str], *, sml_compiler: str | None = None) -> Job:
    """Return the job in a `.py`, `.sml` or `.mlb` file."""
    found = _open(os.fspath(path), sml_compiler)
    if isinstance(found, Job):
        return found
    if not hasattr(found, "job") and _is_workflow(getattr(found, "main", None), found):
        raise Refused(
            f"{path} is a workflow, with a main(inputs, params), and one job is needed here. Run it with "
            "`mloop run`, or import the file and call its main"
        )
    return _job_in(found, os.fspath(path))


@functools.cache
def _freeze_libraries() -> None:
    """Collecting their objects at exit takes a tenth of a small job's time.

    The user's objects, which may hold unwritten files, must be made after this.
    """
    import mloop.shipping.pickling  # noqa: F401  # Every job needs it, and with it NumPy and Arrow.

    gc.freeze()


def load_program(path: str) -> Job | Workflow:
    """Return the workflow that a file defines, or else its job, in a process that ends with it."""
    _freeze_libraries()
    found = _open(path, None)
    if isinstance(found, Job):
        return found
    main: Any = getattr(found, "main", None)
    return main if _is_workflow(main, found) else _job_in(found, path)


def call_workflow(main: Workflow, inputs: Iterable[Any], params: Mapping[str, Any]) -> Any:
    """Return what `main` does, once all the jobs that it submitted have ended."""
    try:
        with redirect_stdout(sys.stderr):
            return pending.settled(main, list(inputs), Params(params))
    except MLoopError:
        raise
    except (Exception, SystemExit) as error:
        raise JobFailed(f"the workflow failed:\n{user_traceback(error)}") from None
    finally:
        pending.cancel_all()
