"""The slot of `--workers 0`, which runs attempts in the driver, where a debugger can stop in them."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from mloop.core import failures
from mloop.core.plan import Plan
from mloop.engines.local.attempts import run_assignment
from mloop.engines.slots import Assignment, Notify
from mloop.fs.scratch import Scratch
from mloop.shipping.generators import Stream
from mloop.shipping.hosting import Inline
from mloop.shipping.payload import Payload


class InlineSlot:
    is_warm = True

    def __init__(self, plan: Plan, streams: Sequence[Stream]) -> None:
        self._plan = plan
        self._streams = streams
        self._job: Inline | None = None
        self._scratch = Scratch()
        self.error: BaseException | None = None

    def start(self, payload: Payload, assignment: Assignment, notify: Notify) -> None:
        self._job = self._job or Inline(payload, self._plan, self._streams)
        try:
            with redirect_stdout(sys.stderr):
                notify(run_assignment(self._job, assignment, self._scratch.path, notify))
        except BaseException as error:
            self.error = error
            notify(failures.describe(error, self._scratch.path))
            if not isinstance(error, Exception):
                raise

    def cancel(self) -> None:
        """Nothing can be running while the scheduler is."""

    def forget(self, token: str) -> None:
        self._scratch.remove()
