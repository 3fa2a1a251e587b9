"""A worker process: it runs the assignments that arrive on one descriptor and answers on another."""

import faulthandler
import os
import pickle
import sys
import tempfile

from mloop.base import without_pandas
from mloop.base.processes import is_readable, tie
from mloop.engines.local.booting import command

_HANDED_OVER = "MLOOP_WORKER_REQUEST"


def _start_over(request: object, descriptors: tuple[int, ...], fresh: list[str]) -> None:
    """Become a fresh worker, which does not hide pandas and begins with this request."""
    with tempfile.TemporaryFile() as file:
        pickle.dump(request, file)
        file.seek(0)
        for descriptor in (*descriptors, file.fileno()):
            os.set_inheritable(descriptor, True)
        sys.stdout.flush()
        os.execve(sys.executable, fresh, {**os.environ, _HANDED_OVER: str(file.fileno())})


def main(requests_fd: int, answers_fd: int, lifeline: int) -> None:
    tie(lifeline, -os.getpid())
    if is_readable(lifeline):
        os._exit(1)  # The driver died first.
    descriptors = requests_fd, answers_fd, lifeline
    fresh = command("worker", descriptors)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    from mloop.core import failures
    from mloop.engines import runtime
    from mloop.engines.local.attempts import run_assignment
    from mloop.shipping.hosting import Hosted

    runtime.tune()
    requests, answers = open(requests_fd, "rb"), open(answers_fd, "wb")  # noqa: SIM115
    job: Hosted | None = None
    pid = os.getpid()

    def send(message: object) -> None:
        answers.write(pickle.dumps(message))
        answers.flush()

    def start_over() -> None:
        if job and os.getpid() == pid:  # Not in a child that a task forked.
            _start_over((job.payload, None, assignment, scratch), descriptors, fresh)

    handed_over = os.environ.pop(_HANDED_OVER, None)
    source = open(int(handed_over), "rb") if handed_over else requests  # noqa: SIM115
    hides_pandas = False
    while source.peek(1):
        payload, allowance, assignment, scratch = pickle.load(source)
        source = requests
        if allowance:
            allowance.adopt()
        if payload:
            is_first = not job and not handed_over
            job = Hosted(payload._replace(environment=runtime.environment(payload.environment)))
            if is_first and b"pandas" not in payload.data:
                without_pandas.hide(start_over)
                hides_pandas = "pandas" not in sys.modules
            elif hides_pandas and b"pandas" in payload.data:
                start_over()  # Now, before the task has done anything that it would do twice.
        assert job
        try:
            outcome: object = run_assignment(job, assignment, scratch, send)
        except (Exception, SystemExit) as error:
            outcome = failures.describe(error, scratch)
        sys.stdout.flush()
        send(outcome)
        if job.payload.prepares:
            from mloop.engines.local import idling

            idling.prepare(requests_fd)
