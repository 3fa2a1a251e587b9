"""Open files of HDFS, which outlast a failover."""

import atexit
import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING

from mloop.fs.namenodes import NameService

if TYPE_CHECKING:
    from hdfs_native import Client, WriteOptions

# So much of a file's end is kept, since the library holds the last bytes back until it has a full packet.
_TAIL_BYTES = 1 << 20
_RECOVERY_SECONDS = 120
_LATE_SECONDS = 10

_sealing: dict[Future[None], str] = {}
"""The library's calls of `close` that have not returned, with their files' names."""
os.register_at_fork(after_in_child=_sealing.clear)
# A thread that comes back from the library while Python is ending can abort the process.
atexit.register(lambda: wait(_sealing.copy(), 2))


class Reader:
    def __init__(self, service: NameService, name: str) -> None:
        self._service = service
        self._name = name
        self._opened = service.call(lambda client, _: (client, client.read(name)))
        self.size = len(self._opened[1])

    def fetch(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        # Only the first piece can need the NameNode.
        def begin(client: "Client", in_doubt: bool) -> tuple[bytes, Iterator[bytes]]:
            opener, file = self._opened
            if in_doubt or opener is not client:
                file = client.read(self._name)
                if len(file) < self.size:
                    raise RuntimeError("the file was replaced while it was read")
                self._opened = client, file
            pieces = file.read_range_stream(start, end - start)
            return next(pieces), pieces

        first, rest = self._service.call(begin)
        yield start, first
        position = start + len(first)
        for piece in rest:
            yield position, piece
            position += len(piece)


class Writer:
    """Writes a new file, or, given its `size`, adds to an old one."""

    def __init__(self, service: NameService, name: str, options: "WriteOptions", size: int | None) -> None:
        self._service = service
        self._name = name
        self._options = options
        self._size = size or 0
        self._is_new = size is None
        self._tail = b""
        self._failure: Exception | None = None
        # A late request to seal a file would hit its next writer. One that is added to may have been renamed.
        wait(
            [call for call, other in _sealing.copy().items() if other == name or not self._is_new],
            _LATE_SECONDS,
        )

        def begin(client: "Client", in_doubt: bool) -> _Stream:
            if size is not None:
                return self._resume(client, b"") if in_doubt else _Stream(client, name)
            if in_doubt and not options.overwrite:
                # The file did not exist a moment ago, so an empty one is that of the earlier try.
                with contextlib.suppress(FileNotFoundError):
                    options.overwrite = not client.get_file_info(name).length
            return _Stream(client, name, options)

        self._stream = service.call(begin)
        options.overwrite = True

    def write(self, data: bytes) -> int:
        self._apply(data, closing=False)
        self._size += len(data)
        self._tail = (data if len(data) >= _TAIL_BYTES else self._tail + data)[-_TAIL_BYTES:]
        return len(data)

    def close(self) -> None:
        self._apply(b"", closing=True)

    def _apply(self, data: bytes, closing: bool) -> None:
        if self._failure:
            raise self._failure
        unused = [self._stream]

        def attempt(client: "Client", _: bool) -> _Stream:
            # A stream is of no use after an error, or with another NameNode.
            stream = unused.pop() if unused else None
            if stream and stream.client is client:
                stream.write(data)
            else:
                stream = self._resume(client, data)
            # No thread can start while Python is ending.
            if closing and stream.has_written and not sys.is_finalizing():
                stream.seal(self._name, self._size)
            elif closing:
                stream.close()
            return stream

        try:
            self._stream = self._service.call(attempt)
        except Exception as error:
            self._failure = error
            raise

    def _resume(self, client: "Client", data: bytes) -> "_Stream":
        """Return a new stream at the end of all that was written before, and of `data`."""
        start, data = self._size - len(self._tail), self._tail + data
        if self._is_new and not start:
            # Writing it anew is quicker, and works even if its DataNodes are lost.
            stream = _Stream(client, self._name, self._options)
            stream.write(data)
            return stream
        deadline = time.monotonic() + _RECOVERY_SECONDS
        # This shuts the old stream out, and settles what the DataNodes have. Asking often restarts it.
        pause = 1.0
        while not client.recover_lease(self._name):
            if time.monotonic() > deadline:
                raise RuntimeError("the file could not be recovered after a failure")
            time.sleep(pause := min(2 * pause, 16))
        stored = client.get_file_info(self._name).length - start
        if not 0 <= stored <= len(data):
            raise RuntimeError("the end of the file was lost in a failure")
        stream = _Stream(client, self._name)
        stream.write(data[stored:])
        return stream


class _Stream:
    """Appends, or with `options` creates."""

    def __init__(self, client: "Client", name: str, options: "WriteOptions | None" = None) -> None:
        self.client = client
        self.has_written = False
        # Not the library's wrapper, whose finalizer would call a NameNode that has been given up.
        self._file = client.inner.create(name, options) if options else client.inner.append(name)
        # A call that Ctrl-C left behind may still be running.
        self._lock = threading.Lock()

    def write(self, data: bytes) -> None:
        with self._lock:
            self._file.write(data)
            self.has_written |= bool(data)

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def seal(self, name: str, size: int) -> None:
        """Close a file of `size` bytes, and return as soon as the NameNode has sealed it.

        It does so only after a DataNode has reported the last block. The library often asks a moment too
        soon, and then sleeps for half a second. Giving up the lease has the same effect as asking again.
        """
        closed: Future[None] = Future()

        def close() -> None:
            try:
                self.close()
                closed.set_result(None)
            except BaseException as error:
                closed.set_exception(error)

        _sealing[closed] = name
        closed.add_done_callback(lambda _: _sealing.pop(closed, None))
        threading.Thread(target=close, name="mloop-hdfs", daemon=True).start()
        pause = 0.005
        while not wait([closed], pause).done:
            pause = min(2 * pause, 1)
            try:
                # The NameNode learns the length from the library's first request, when every byte is stored.
                if self.client.get_file_info(name).length != size:
                    continue
                if self.client.recover_lease(name):
                    return
            except (OSError, RuntimeError):
                continue  # The report is still to come, or else the close itself says what is wrong.
            # It learnt the length because a DataNode was lost, and has now shut this stream out.
            raise RuntimeError("DataTransferError while the file was closed")
        closed.result()
