"""Showing users what their jobs are doing and have done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from mloop.base.errors import Refused
from mloop.driver.session import Session
from mloop.watching import summary
from mloop.watching.progress import ProgressDisplay


def _check_replaceable(flag: str, path: str | None, mark: bytes) -> None:
    """Refuse a file that cannot be written, or that an earlier run did not write: it may be an input."""
    if not path:
        return
    if os.path.isdir(path) or not os.access(
        path if os.path.exists(path) else os.path.dirname(path) or ".", os.W_OK
    ):
        raise Refused(f"cannot write {flag} {path}: it must name a file in an existing, writable folder")
    if os.path.isfile(path) and os.path.getsize(path) and not path.startswith("/dev/"):
        with open(path, "rb") as file:
            if mark not in file.read(1024):
                raise Refused(f"{flag} {path} would replace a file that no run wrote; choose another name")


@contextmanager
def watched(session: Session) -> Iterator[ProgressDisplay]:
    """Show progress while a session's jobs run, and write its summary and report however they end."""
    options = session.options
    _check_replaceable("--summary", options.summary, b'{\n  "succeeded"')
    _check_replaceable("--report", options.report, b'<meta name="generator" content="MLoop">')
    display = ProgressDisplay(session)
    try:
        yield display
    finally:
        display.close()
        if options.summary:
            summary.write_json(session, options.summary)
        if options.report:
            from mloop.watching.report import write_report

            write_report(session, options.report)
    if not options.quiet:
        summary.show(session)
