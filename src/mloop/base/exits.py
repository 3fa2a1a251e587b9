"""Turning however a command ends into a message and an exit status."""

import os
import signal
import sys
import time
from collections.abc import Callable

from mloop.base.errors import MLoopError

_CALM_SECONDS = 2


class _Signalled(KeyboardInterrupt):
    """SIGTERM and SIGHUP unwind like Ctrl-C, so that workers stop and scratch is removed."""


def _unwind_on_signals() -> None:
    calm_until = 0.0

    def unwind(number: int, frame: object) -> None:
        nonlocal calm_until
        # A key that is held down would break off the cleaning up. A later press still does.
        if time.monotonic() >= calm_until:
            calm_until = time.monotonic() + _CALM_SECONDS
            raise _Signalled(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, unwind)


def _fill_closed_streams() -> None:
    """A file or socket that took the number of a closed stream would get what is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stderr = sys.stderr or open(2, "w", errors="backslashreplace", closefd=False)  # noqa: SIM115


def guarded(run: Callable[[], int]) -> int:
    """Run a command, and turn however it ends into a message and an exit status."""
    _unwind_on_signals()
    _fill_closed_streams()
    # Or NumPy's idle threads would spin for a while, on the cores that the workers are starting on.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    try:
        status = run()
        if sys.stdout:
            sys.stdout.flush()
    except MLoopError as error:
        print(f"mloop: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt as interrupt:
        print("mloop: interrupted", file=sys.stderr)
        return 128 + int(interrupt.args[0] if isinstance(interrupt, _Signalled) else signal.SIGINT)
    except BrokenPipeError:
        # The reader has what it wanted. Without this, Python complains when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status
