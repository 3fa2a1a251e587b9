"""Jobs that run on threads of their own."""

import atexit
import contextvars
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Pending(Generic[T]):
    """The process does not exit before the job has ended, and a failure that nobody asks for is shown."""

    def __init__(self, work: Callable[[], T], cancelled: threading.Event) -> None:
        self._cancelled = cancelled
        self._finished = threading.Event()
        self._value: list[T] = []
        self._error: BaseException | None = None
        _unsettled.add(self)
        # The caller's context holds its settings for decimals and NumPy.
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._run, work), name="mloop job").start()

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._value.append(work())
            _unsettled.discard(self)
        except BaseException as error:
            self._error = error
        finally:
            self._finished.set()

    @property
    def finished(self) -> bool:
        return self._finished.is_set()

    def wait(self) -> None:
        """Ctrl-C while waiting stops the job."""
        try:
            self._finished.wait()
        except BaseException:
            self.cancel()
            raise

    def get(self) -> T:
        self.wait()
        _unsettled.discard(self)
        if self._error:
            raise self._error
        return self._value[0]

    def cancel(self) -> None:
        self._cancelled.set()
        self._finished.wait()
        _unsettled.discard(self)


# Jobs that still run, or whose failure nobody has seen.
_unsettled: set[Pending[Any]] = set()


def is_settled() -> bool:
    return not _unsettled


def settled(main: Callable[..., T], *arguments: Any) -> T:
    """Return what `main` does once all submitted jobs have ended, or raise the first unseen failure."""
    result = main(*arguments)
    while waiting := _unsettled.copy():
        waiting.pop().get()
    return result


def cancel_all() -> None:
    for pending in _unsettled.copy():
        pending.cancel()


@atexit.register
def _show_unseen_failures() -> None:
    for pending in _unsettled.copy():
        if pending._error:
            print(f"mloop: a submitted job failed: {pending._error}", file=sys.stderr)
