"""A running Standard ML program, and the conversation with it. Knows nothing of batches.

The host sends a request and reads frames until `done` or `raised`. Meanwhile it writes only to answer a
`call`, for which the program waits. So the two never write at once, and neither needs a thread.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence

from mloop.base.processes import describe_exit, enlarge, tie
from mloop.languages.sml import frames
from mloop.languages.sml.frames import Field, Frame
from mloop.languages.sml.services import Services


class ProgramFailed(Exception):
    """The job raised an exception or its process died. Either way, the process takes no more requests."""

    def __init__(self, message: str, mark: int | None, crashed: bool) -> None:
        super().__init__(message)
        self.mark = mark
        """`Process.mark` at that moment."""
        self.crashed = crashed


class Process:
    def __init__(self, executable: str, source: str, services: Services, folder: str | None = None) -> None:
        """Start the program. It runs the job's top-level declarations, and answers as if asked to.

        `source` is the job's name for messages.
        """
        self.services = services
        self._source = source
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            (requests, to_requests), (from_replies, replies), (lifeline, held) = (
                os.pipe(),
                os.pipe(),
                os.pipe(),
            )
            enlarge(requests)
            enlarge(replies)
            for descriptor in (requests, replies, lifeline):
                theirs.callback(os.close, descriptor)
            for descriptor in (to_requests, held):
                ours.callback(os.close, descriptor)
            self._requests = to_requests
            self._replies = ours.enter_context(open(from_replies, "rb"))
            self._marks = ours.enter_context(tempfile.TemporaryFile()).fileno()
            os.ftruncate(self._marks, 8)
            self._process = subprocess.Popen(
                [executable],
                cwd=folder,
                env={**os.environ, "MLOOP_SML_LINK": f"{requests} {replies} {self._marks}"},
                pass_fds=(requests, replies, self._marks, lifeline),
                stdin=subprocess.DEVNULL,
                stdout=2,
            )
            tie(lifeline, self._process.pid)
            self._resources = ours.pop_all()

    def request(self, verb: str, fields: Sequence[Field]) -> Iterator[Frame]:
        """Send a request and yield its `replies`."""
        self._send(verb, fields)
        return self.replies()

    def replies(self) -> Iterator[Frame]:
        """Yield frames up to and including `done`, and answer calls on the way. Raises `ProgramFailed`."""
        while True:
            try:
                frame = frames.decode(self._replies.read)
            except EOFError:
                message = f"the process running {self._source} {describe_exit(self._wait())}"
                raise ProgramFailed(message, self.mark(), crashed=True) from None
            if frame.verb == "call":
                self._send(*self.services.answer(frame.fields))
            elif frame.verb == "raised":
                culprit, exception, line = map(frames.text, frame.fields)
                place = f"{self._source}:{line}" if line else self._source
                raise ProgramFailed(f"{culprit} raised {exception} ({place})", self.mark(), crashed=False)
            else:
                yield frame
                if frame.verb == "done":
                    return

    def finish(self) -> None:
        """Wait for the program to exit, as it does after the request `close`, flushing its own files."""
        # MLton closes open streams as it exits, and for those of Fs that is a call to answer.
        with contextlib.suppress(ProgramFailed):
            list(self.replies())

    def close(self) -> None:
        """End the process, whatever it is doing."""
        self._process.kill()
        self._process.wait()
        self._resources.close()
        self.services.close()

    def _send(self, verb: str, fields: Sequence[Field]) -> None:
        # A dead process shows in the next read, which can say how it died.
        with contextlib.suppress(BrokenPipeError):
            for part in frames.encode(verb, fields):
                rest = memoryview(part)
                while rest:
                    rest = rest[os.write(self._requests, rest) :]

    def _wait(self) -> int:
        try:
            return self._process.wait(5)
        except subprocess.TimeoutExpired:
            raise frames.DamagedFrame("it closed its pipe and kept running") from None

    def mark(self) -> int | None:
        """Return the row or group of its request that the program is at, or a reader's offset."""
        # MLton keeps the mark in the file's content, and Poly/ML in its offset. The other stays 0.
        stored = int.from_bytes(os.pread(self._marks, 8, 0), sys.byteorder) or os.lseek(
            self._marks, 0, os.SEEK_CUR
        )
        return stored - 1 if stored else None
