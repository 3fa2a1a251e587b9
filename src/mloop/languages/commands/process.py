"""Passing lines through a command. One thread serves its three pipes, so none can block the others."""

import errno
import os
import select
import subprocess
import sys
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from mloop.base import limits
from mloop.base.errors import TaskError
from mloop.base.processes import PIPE_BYTES, describe_exit, enlarge
from mloop.core import context
from mloop.core.batch import BATCH_BYTES
from mloop.formats.fields import Data
from mloop.formats.lines import with_line_feeds
from mloop.languages.commands import command

_TAIL_LINES = 20
_LONGEST_MESSAGE = 1 << 16
_POLL_MILLISECONDS = 200
_SHORT_READ = 32 << 10
_PAUSE_SECONDS = 0.001
_PATIENCE_SECONDS = 2.0


class CommandFailed(TaskError):
    """The command started, and ended with a status that is a failure."""


class _Stdout:
    """Gathers a command's stdout into runs of whole lines."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._pieces: list[bytes] = []
        self._size = 0

    def add(self, piece: bytes) -> Iterator[bytes]:
        self._size += len(piece)
        # A CR at the very end may be half of a CRLF.
        if self._size >= BATCH_BYTES and (end := 1 + max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1))):
            self._pieces.append(piece[:end])
            yield from self.flush()
            piece, self._size = piece[end:], len(piece) - end
        self._pieces.append(piece)
        if self._size > limits.RECORD_BYTES:
            limit = limits.RECORD_BYTES >> 20
            raise TaskError(f"{self.name} wrote a line that is longer than the limit of {limit:,} MiB")

    def flush(self) -> Iterator[bytes]:
        data = b"".join(self._pieces)
        self._pieces.clear()
        if data:
            yield with_line_feeds(data)


class _Messages:
    """Acts on the reports in a command's stderr. Other lines go on to ours, and the last are kept."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._partial = b""
        self.tail: deque[str] = deque(maxlen=_TAIL_LINES)

    def add(self, piece: bytes) -> None:
        """An empty piece is the end."""
        lines = (self._partial + piece).splitlines(keepends=True)
        unfinished = piece and not lines[-1].endswith(b"\n") and len(lines[-1]) < _LONGEST_MESSAGE
        self._partial = lines.pop() if unfinished else b""
        texts = (line.rstrip(b"\r\n").decode(errors="backslashreplace") for line in lines)
        if others := [text for text in texts if not self._report(text)]:
            print(*others, sep="\n", file=sys.stderr)
            self.tail.extend(text[:500] for text in others[-_TAIL_LINES:])

    def _report(self, line: str) -> bool:
        """Act on a line if it is a well-formed report, and say whether it was."""
        if not line.startswith(self._prefix):
            return False
        kind, _, text = line[len(self._prefix) :].partition(":")
        if kind == "status":
            context.task().set_status(text.strip())
            return True
        name, _, amount = text.strip().rpartition(",")
        if kind != "counter" or name.count(",") != 1:
            return False
        try:
            context.increment(name, int(amount))
        except ValueError:
            return False
        return True


@dataclass(frozen=True)
class Command:
    role: str
    text: str
    """As the user wrote it."""
    words: Sequence[str]
    harmless: Collection[int] = (0,)
    """The exit statuses that are no failure."""
    report_prefix: str = "reporter:"

    @property
    def name(self) -> str:
        return f"the {self.role} `{self.text}`"

    def _start(self, variables: Mapping[str, str], folder: str) -> "subprocess.Popen[bytes]":
        environment = {**os.environ, "PWD": folder, **variables}

        def start(arguments: list[str]) -> "subprocess.Popen[bytes]":
            pipe = subprocess.PIPE
            return subprocess.Popen(
                arguments, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, cwd=folder
            )

        try:
            arguments = command.resolve(self.words, folder, environment)
            try:
                return start(arguments)
            except OSError as error:
                if error.errno != errno.ENOEXEC:
                    raise
                # Java, like a shell, takes a file without a #! line for a shell script.
                print(f"mloop: {self.words[0]} has no #! line, so /bin/sh runs it", file=sys.stderr)
                return start(command.resolve(["/bin/sh", *arguments], folder, environment))
        except (command.CannotRun, OSError) as error:
            raise TaskError(f"{self.name} cannot run: {error}") from None

    def run(self, inputs: Iterable[Data], variables: Mapping[str, str], folder: str) -> Iterator[bytes]:
        """Yield the output in runs of whole lines, each ended by LF. Raises `CommandFailed` after the last.

        Input that the command does not stay to read is dropped.
        """
        messages = _Messages(self.report_prefix)
        with self._start(variables, folder) as process:
            try:
                yield from _exchange(process, iter(inputs), _Stdout(self.name), messages)
            finally:
                process.kill()
        if (status := process.returncode) not in self.harmless:
            tail = "".join(f"\n  {line}" for line in messages.tail)
            said = f". Its stderr ends with:{tail}" if tail else ", and wrote nothing to stderr"
            if status == 1 and os.path.basename(self.words[0]).endswith("grep"):
                said += "\ngrep does so if no line matches; see stream.non.zero.exit.is.failure"
            # A pre-filter's text does go to a shell.
            if self.text not in self.words and (advice := command.shell_advice(self.text)):
                said += f"\n{advice}"
            elif "No such file" in tail:
                said += "\nA task runs in a directory of its own, which holds only the files that are sent"
            raise CommandFailed(f"{self.name} {describe_exit(status)}{said}", crashed=status < 0)


def _exchange(
    process: "subprocess.Popen[bytes]", inputs: Iterator[Data], output: _Stdout, messages: _Messages
) -> Iterator[bytes]:
    """Serve the pipes until the process has ended and its stdout is closed."""
    assert process.stdin and process.stdout and process.stderr
    stdin, stdout, stderr = process.stdin.fileno(), process.stdout.fileno(), process.stderr.fileno()
    os.set_blocking(stdin, False)
    # The command then keeps working while its output is processed.
    enlarge(stdin)
    enlarge(stdout)
    waiting = {stdin: select.POLLOUT, stdout: select.POLLIN, stderr: select.POLLIN}
    poller = select.poll()
    for pipe, event in waiting.items():
        poller.register(pipe, event)

    def finish(pipe: int) -> None:
        poller.unregister(pipe)
        del waiting[pipe]

    unsent = memoryview(b"")
    last_heard, has_told = time.monotonic(), False
    # A process that the command left in the background may hold the other two pipes for ever.
    while waiting and (stdout in waiting or process.poll() is None):
        if (events := poller.poll(_POLL_MILLISECONDS)) or process.poll() is None:
            last_heard = time.monotonic()
        elif not has_told and stdout in waiting and time.monotonic() - last_heard > _PATIENCE_SECONDS:
            # Nothing tells whether it will write, as the `sort` of `tee >(sort)` does, so the wait goes on.
            has_told = True
            print(
                f"mloop: {output.name} has ended, and the task waits for a background process that could "
                "still write to its stdout. If that has no output, start it with >/dev/null",
                file=sys.stderr,
            )
        for pipe, _ in events:
            if pipe == stdin:
                data: Data | None = unsent if unsent else next(inputs, None)
                try:
                    if data is not None:
                        unsent = memoryview(data)[os.write(stdin, data) :]
                        continue
                except BrokenPipeError:
                    pass
                finish(stdin)
                process.stdin.close()
            elif not (piece := os.read(pipe, 1 << 16 if pipe == stderr else PIPE_BYTES)):
                finish(pipe)
            elif pipe == stdout:
                yield from output.add(piece)
                if len(piece) < _SHORT_READ:
                    # Waking for each small write would take more time than the command's own work.
                    time.sleep(_PAUSE_SECONDS)
            else:
                messages.add(piece)
    process.wait()
    os.set_blocking(stderr, False)
    with suppress(BlockingIOError):
        messages.add(os.read(stderr, PIPE_BYTES))
    messages.add(b"")
    yield from output.flush()
