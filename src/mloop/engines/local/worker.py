"""A worker process: it runs the assignments that arrive on one pipe and answers on another."""

import faulthandler
import fcntl
import gc
import importlib
import os
import pickle
import select
import signal
import sys
from typing import Any

from mloop.modules import user_modules


def _die_with_driver(lifeline: int) -> None:
    """Have the kernel kill this process and its children when the driver's end of a pipe closes.

    A watching thread would not do: user code can hold the interpreter's lock for ever.
    """
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:
        os._exit(1)


def _forget_user_modules() -> None:
    """Make the next job import them afresh, since their files or their cached state may be out of date."""
    for name in user_modules():
        del sys.modules[name]
    importlib.invalidate_caches()


def main(requests_fd: int, answers_fd: int, lifeline: int) -> None:
    _die_with_driver(lifeline)
    for descriptor in (requests_fd, answers_fd, lifeline):
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    # The collector would search the libraries' objects again and again, during import and afterwards.
    gc.disable()
    from mloop.core import failures, runtime, shipping
    from mloop.engines.local.attempts import run_assignment

    runtime.tune()
    requests, answers = open(requests_fd, "rb"), open(answers_fd, "wb")  # noqa: SIM115
    setup = plan = None

    def send(message: object) -> None:
        answers.write(pickle.dumps(message))
        answers.flush()

    def load() -> Any:
        nonlocal plan
        assert setup
        if plan is None:
            with runtime.loading():
                plan = shipping.loads(setup.payload)
        return plan

    while requests.peek(1):
        new_setup, assignment, scratch = pickle.load(requests)
        if new_setup:
            setup, plan = new_setup, None
            _forget_user_modules()
            sys.path[:] = setup.path
            os.environ.clear()
            os.environ.update(runtime.environment(setup.environment))
        assert setup
        try:
            outcome: object = run_assignment(load, setup, assignment, scratch, send)
        except (Exception, SystemExit) as error:
            outcome = failures.describe(error, scratch)
        sys.stdout.flush()
        send(outcome)
