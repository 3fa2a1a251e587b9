"""The files and archives that a job sends to its tasks, gathered under the names that tasks use."""

import os
import shutil
import stat
from collections.abc import Iterable

from mloop import fs
from mloop.base.errors import Refused
from mloop.fs.local import local_form
from mloop.fs.scratch import Scratch


def unpack(archive: str, name: str, folder: str) -> None:
    import tarfile
    import zipfile

    try:
        if not tarfile.is_tarfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                os.makedirs(folder, exist_ok=True)
                for member in zipped.infolist():
                    # Hadoop lets tasks run any file of an archive.
                    os.chmod(zipped.extract(member, folder), 0o700)
        else:
            with tarfile.open(archive) as tarred:
                os.makedirs(folder, exist_ok=True)
                # Not "data", which refuses the link to the interpreter that a packed environment has.
                tarred.extractall(folder, filter="tar")
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise Refused(f"cannot unpack the archive {name}: {error}") from None


class TaskFiles:
    """A private folder with all that tasks get copies of. It lasts as long as this object."""

    def __init__(self) -> None:
        self._scratch = Scratch()
        self.folder = self._scratch.path
        self._sources: dict[str, str] = {}
        self._archives: set[str] = set()

    @property
    def paths(self) -> list[str]:
        return [os.path.join(self.folder, name) for name in self._sources]

    @property
    def cache(self) -> dict[str, dict[str, str]]:
        """Where each of the "files" and of the "archives" came from, by its name in tasks."""
        return {
            kind: {
                name: path
                for name, path in sorted(self._sources.items())
                if (name in self._archives) == packed
            }
            for kind, packed in (("files", False), ("archives", True))
        }

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def add(self, given: str, *, archive: bool = False) -> str:
        """Add `PATH` or `PATH#NAME`, which may be a URL or a directory, and return its name in tasks."""
        source, name = os.path.expanduser(local_form(given)), ""
        try:
            if "#" in source and not fs.exists(source):
                source, _, name = source.rpartition("#")
            source = fs.qualify(source)
            base = os.path.basename(source.rstrip("/"))
            name = name or base
            if "/" in name or name in ("", ".", ".."):
                raise Refused(f"cannot send {given} to the tasks: {name!r} is not a plain file name")
            if name not in self._sources:
                self._place(source, base, os.path.join(self.folder, name), archive)
        except OSError as error:
            raise Refused(f"cannot send {given} to the tasks: {error.strerror or error}") from None
        if (other := self._sources.setdefault(name, source)) != source:
            raise Refused(
                f"{other} and {source} would both be {name} in the tasks; rename one with PATH#NAME"
            )
        if archive:
            self._archives.add(name)
        return name

    def add_all(self, given: Iterable[str], *, archive: bool = False) -> None:
        for path in given:
            self.add(path, archive=archive)

    def _place(self, source: str, base: str, target: str, archive: bool) -> None:
        fs.stat(source)
        if fs.scheme(source) != "file":
            from mloop.fs.copying import copy

            remote, source = source, os.path.join(self.folder, f".fetched-{len(self._sources)}")
            copy(remote, source)
        if archive:
            unpack(source, base, target)
        else:
            os.symlink(source, target)

    def make_runnable(self, name: str) -> bool:
        """Put a copy with the run bit in place of a file that lacks it, and say whether it did."""
        path = os.path.join(self.folder, name)
        if not os.path.isfile(path) or os.access(path, os.X_OK):
            return False
        original = os.path.realpath(path)
        os.remove(path)
        shutil.copyfile(original, path)
        os.chmod(path, stat.S_IRWXU)
        return True

    def close(self) -> None:
        self._scratch.remove()
