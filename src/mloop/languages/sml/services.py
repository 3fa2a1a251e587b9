"""What a Standard ML job may ask of its task: parameters and files. binding/host.sml is the other side."""

import itertools
import os
from collections.abc import Sequence
from typing import BinaryIO

from mloop import fs
from mloop.core.context import Task
from mloop.languages.sml import frames
from mloop.languages.sml.frames import Field

Results = Sequence[bytes]

# A reader that seeks wants small blocks, and one that does not wants few calls.
_INPUT_BLOCK = 1 << 17
_INPUT = b"input"


def _info(entry: fs.FileInfo) -> Results:
    numbers = (entry.size, entry.is_dir, round(entry.modified * 1000))
    return [os.fsencode(entry.path), *map(frames.from_number, numbers)]


class Services:
    """Each `_serve_NAME` method is a service. It takes the call's arguments as bytes."""

    def __init__(self, task: Task, folder: str | None = None) -> None:
        """Relative paths start at `folder`, if the program runs elsewhere than this process."""
        self._folder = folder
        self._task = task
        self._files: dict[bytes, BinaryIO] = {}
        self._handles = itertools.count()

    def open_input(self, location: str) -> None:
        """Set the file that `Reader` reads."""
        self._serve_close(_INPUT)
        self._files[_INPUT] = fs.open(location, "rb")

    def answer(self, fields: Sequence[Field]) -> tuple[str, Results]:
        """Serve a call, and return the verb and fields of the reply."""
        service, *arguments = map(bytes, fields)
        try:
            return "result", getattr(self, f"_serve_{service.decode()}")(*arguments) or []
        except (OSError, ValueError) as error:
            # The job could catch this, and would then take the rest of its input for absent.
            if service == _INPUT:
                raise
            return "error", [os.fsencode(str(error)), frames.from_number(getattr(error, "errno", 0) or 0)]

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def _path(self, name: bytes) -> str:
        path = os.fsdecode(name)
        return os.path.join(self._folder, path) if self._folder and "://" not in path else path

    def _serve_param(self, name: bytes) -> Results:
        value = self._task.params.get(os.fsdecode(name))
        if value is None:
            return []
        return [value if isinstance(value, bytes) else str(value).encode(errors="surrogateescape")]

    def _serve_input_path(self) -> Results:
        return [] if self._task.input_path is None else [os.fsencode(self._task.input_path)]

    def _serve_set_status(self, text: bytes) -> None:
        self._task.set_status(frames.text(text))

    def _serve_input(self, offset: bytes) -> Results:
        file = self._files[_INPUT]
        if file.tell() != int(offset):
            file.seek(int(offset))
        return [file.read(_INPUT_BLOCK)]

    def _serve_open(self, path: bytes, mode: bytes) -> Results:
        handle = frames.from_number(next(self._handles))
        self._files[handle] = fs.open(self._path(path), mode.decode())  # type: ignore[call-overload]
        return [handle]

    def _serve_read(self, handle: bytes, count: bytes) -> Results:
        return [self._files[handle].read(int(count))]

    def _serve_write(self, handle: bytes, data: bytes) -> None:
        self._files[handle].write(data)
        # The program has a buffer of its own, which it may have been told to flush.
        self._files[handle].flush()

    def _serve_close(self, handle: bytes) -> None:
        if file := self._files.pop(handle, None):
            file.close()

    def _serve_exists(self, path: bytes) -> Results:
        return [frames.from_number(fs.exists(self._path(path)))]

    def _serve_stat(self, path: bytes) -> Results:
        return _info(fs.stat(self._path(path)))

    def _serve_ls(self, path: bytes) -> Results:
        return [field for entry in fs.ls(self._path(path)) for field in _info(entry)]

    def _serve_mkdir(self, path: bytes) -> None:
        fs.mkdir(self._path(path))

    def _serve_rename(self, source: bytes, target: bytes) -> None:
        fs.rename(self._path(source), self._path(target))

    def _serve_remove(self, path: bytes) -> None:
        fs.remove(self._path(path))

    def _serve_remove_tree(self, path: bytes) -> None:
        fs.remove(self._path(path), recursive=True)
