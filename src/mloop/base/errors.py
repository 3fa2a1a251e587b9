"""The errors that MLoop shows to users. Each message names the cause and the place."""

import errno


class MLoopError(Exception):
    """Base of every error that MLoop raises on purpose."""

    exit_status = 1


class Refused(MLoopError):
    """The job, its inputs or its options are wrong, and no task has run."""

    exit_status = 2


class JobFailed(MLoopError):
    """A task failed, and no output was published."""


class TaskError(MLoopError):
    """Raised inside a task when the message says everything, so that no traceback is added to it.

    `place` completes "failed at ...". `crashed` says that a process died, which another attempt may survive.
    """

    def __init__(self, message: str, *, place: str | None = None, crashed: bool = False) -> None:
        super().__init__(message)
        self.place = place
        self.crashed = crashed


def full_disk(error: BaseException, folder: str) -> str | None:
    """Explain an error if it means that a disk is full. `folder` is assumed if the error names no file."""
    if not isinstance(error, OSError) or error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return None
    return (
        f"no space is left for {error.filename or folder}. Free some, or choose another folder: "
        "TMPDIR sets the one for scratch files, and -o the one for output"
    )
