"""A worker process: it runs the assignments that arrive on one pipe and answers on another."""

import faulthandler
import gc
import importlib
import os
import pickle
import select
import sys
from typing import Any

from mloop.base.processes import tie
from mloop.shipping.modules import user_modules


def _forget_user_modules() -> None:
    """Make the next job import them afresh, since their files or their cached state may be out of date."""
    for name in user_modules():
        del sys.modules[name]
    importlib.invalidate_caches()


def main(requests_fd: int, answers_fd: int, lifeline: int) -> None:
    tie(lifeline, -os.getpid())
    if select.select([lifeline], [], [], 0)[0]:
        os._exit(1)  # The driver died first.
    for descriptor in (requests_fd, answers_fd, lifeline):
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    # The collector would search the libraries' objects again and again, during import and afterwards.
    gc.disable()
    from mloop.core import failures
    from mloop.engines import runtime
    from mloop.engines.local.attempts import run_assignment
    from mloop.shipping import pickling

    runtime.tune()
    requests, answers = open(requests_fd, "rb"), open(answers_fd, "wb")  # noqa: SIM115
    payload = plan = None

    def send(message: object) -> None:
        answers.write(pickle.dumps(message))
        answers.flush()

    def load() -> Any:
        nonlocal plan
        assert payload
        if plan is None:
            with runtime.loading():
                plan = pickling.loads(payload.data)
        return plan

    while requests.peek(1):
        new_payload, assignment, scratch = pickle.load(requests)
        if new_payload:
            payload, plan = new_payload, None
            _forget_user_modules()
            sys.path[:] = payload.path
            os.environ.clear()
            os.environ.update(runtime.environment(payload.environment))
        assert payload
        try:
            outcome: object = run_assignment(load, payload, assignment, scratch, send)
        except (Exception, SystemExit) as error:
            outcome = failures.describe(error, scratch)
        sys.stdout.flush()
        send(outcome)
