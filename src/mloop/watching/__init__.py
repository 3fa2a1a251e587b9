"""Showing users what their jobs are doing and have done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from mloop.driver.session import Session
from mloop.errors import Refused
from mloop.watching import summary
from mloop.watching.progress import ProgressDisplay


@contextmanager
def watched(session: Session) -> Iterator[ProgressDisplay]:
    """Show progress while a session's jobs run, and write its summary and report however they end."""
    options = session.options
    for flag, path in (("--summary", options.summary), ("--report", options.report)):
        if path and (os.path.isdir(path) or not os.access(os.path.dirname(path) or ".", os.W_OK)):
            raise Refused(f"cannot write {flag} {path}: it must name a file in an existing, writable folder")
    display = ProgressDisplay(session)
    try:
        yield display
    finally:
        display.close()
        if session.jobs and options.summary:
            summary.write_json(session, options.summary)
        if session.jobs and options.report:
            from mloop.watching.report import write_report

            write_report(session, options.report)
    if not options.quiet:
        summary.show(session)
