"""Making a job's output appear whole or not at all."""

import json
import os
import re
from collections.abc import Iterable, Sequence

from mloop import fs
from mloop.base.errors import JobFailed, MLoopError, Refused
from mloop.base.options import Options
from mloop.core.report import Skipped
from mloop.fs.scratch import ELSEWHERE, Scratch

_JOB_FILE = re.compile(
    r"\.?(part-([mr]-)?\d{5,}(\.(gz|bz2|xz|zst|deflate|snappy|lz4|parquet|csv|jsonl|avro))*|_SUCCESS)(\.crc)?"
)
OUTPUT_NAME = r"[A-Za-z][A-Za-z0-9_-]{0,99}"
RESERVED_NAMES = ("success", "skipped", "temporary", "metadata", "common_metadata", "delta_log")
_SKIPPED = "_skipped"
_SKIPPED_FILE = "records.jsonl"


def _real(path: str) -> str:
    path = fs.qualify(path)
    return os.path.realpath(path) if fs.scheme(path) == "file" else path.rstrip("/")


def _is_scratch(entry: fs.FileInfo) -> bool:
    return os.path.basename(entry.path).startswith(ELSEWHERE)


def _stranger(entry: fs.FileInfo, is_top: bool = True) -> str | None:
    """Return a path, at or below an entry of an output, that is no part of one job's output."""
    name = os.path.basename(entry.path)
    if not entry.is_dir:
        # A folder with a mark of its own, such as day=1 from a daily job, is another job's whole output.
        return None if _JOB_FILE.fullmatch(name) and (is_top or name != "_SUCCESS") else name
    if is_top and name == _SKIPPED:
        found = (own for e in fs.ls(entry.path) if (own := os.path.basename(e.path)) != _SKIPPED_FILE)
    elif "=" in name[1:] or (is_top and re.fullmatch(f"_{OUTPUT_NAME}", name)):
        found = (inner for e in fs.ls(entry.path) if (inner := _stranger(e, False)))
    else:
        return name
    return next((f"{name}/{own}" for own in found), None)


class Output:
    """A directory that a job may fill. Making one checks that; nothing is written until `stage`."""

    def __init__(self, name: str, overwrite: bool, inputs: Iterable[str]) -> None:
        self._name = name
        self._overwrite = overwrite
        self._scratch: Scratch | None = None
        if not name:
            raise Refused("the output's name is empty")
        try:
            self.path = _real(name)
            if "://" in self.path and self.path.count("/") < 3:
                raise Refused(f"output {name} is the root of its file system; name a directory in it")
            if entries := {os.path.basename(entry.path): entry for entry in self._check(Refused)}:
                for location in inputs:
                    if self._holds(location, entries.get(os.path.basename(location))):
                        raise Refused(f"output {name} holds the input {location}, so it is not overwritten")
        except OSError as error:
            raise Refused(f"cannot use output {name}: {error}") from None

    def _holds(self, location: str, namesake: fs.FileInfo | None) -> bool:
        if any(path.startswith(self.path + "/") for path in (location, _real(location))):
            return True
        if (
            namesake is None
            or "file" in (fs.scheme(location), fs.scheme(self.path))
            or not fs.exists(location)
        ):
            return False
        # One server may have many names, so the file itself has to tell.
        found = fs.stat(location)
        is_other_server = location.split("/")[2] != self.path.split("/")[2]
        return is_other_server and (found.size, found.modified) == (namesake.size, namesake.modified)

    def _check(self, refusal: type[MLoopError]) -> list[fs.FileInfo]:
        """Return what publishing would replace, or refuse."""
        if not fs.exists(self.path):
            return []
        if not fs.stat(self.path).is_dir:
            raise refusal(f"output {self._name} is a file; a job writes a directory of parts")
        listed = fs.ls(self.path)
        entries = [entry for entry in listed if not _is_scratch(entry)]
        if entries and not self._overwrite:
            raise refusal(
                f"output {self._name} already exists; choose another, or replace it with --overwrite"
            )
        for entry in entries:
            if stranger := _stranger(entry):
                whose = (
                    "which marks another job's output" if "/_SUCCESS" in stranger else "which no job wrote"
                )
                raise refusal(f"output {self._name} holds {stranger}, {whose}, so it is not overwritten")
        # Anyone may name a file part-00000. A run that publishes file by file may be killed before the mark.
        may_be_cut_short = len(entries) < len(listed) or fs.is_object_store(self.path)
        if entries and not may_be_cut_short and not fs.exists(f"{self.path}/_SUCCESS"):
            raise refusal(
                f"output {self._name} has no _SUCCESS to show that a job wrote it, so it is not overwritten; "
                "remove it yourself if you no longer need it"
            )
        return entries

    def _is_fixed(self) -> bool:
        """Say whether the directory itself must stay: a mount point, say, or the one that the shell is in."""
        if fs.scheme(self.path) == "hdfs":
            from mloop.fs.hdfs import is_zone

            return is_zone(self.path)
        if fs.scheme(self.path) != "file" or not os.path.isdir(self.path):
            return False
        if any(map(_is_scratch, fs.ls(self.path))):
            return True
        parent = os.path.dirname(self.path)
        return os.path.ismount(self.path) or self.path == os.getcwd() or not os.access(parent, os.W_OK)

    def stage(self) -> str:
        """Create and return the folder for the parts, from which a rename can publish them."""
        parent = self.path if self._is_fixed() else os.path.dirname(self.path)
        # An object store needs no parent, and its policy may allow only one prefix.
        if not fs.is_object_store(parent):
            while not fs.exists(parent) and parent.count("/") > (2 if "://" in parent else 0):
                parent = os.path.dirname(parent)
            if fs.exists(parent) and not fs.stat(parent).is_dir:
                raise Refused(f"cannot use output {self._name}: {parent} is not a directory")
        self._scratch = Scratch(parent)
        self._staged = f"{self._scratch.path}/output"
        fs.mkdir(self._staged)
        try:
            # Or a name that the file system does not take would come to light only after the job.
            fs.mkdir(f"{self._scratch.path}/name/{self.path.removeprefix(parent).lstrip('/')}")
        except OSError as error:
            raise Refused(f"cannot use output {self._name}: {error.strerror}") from None
        return self._staged

    def discard(self) -> None:
        if self._scratch:
            self._scratch.remove()

    def publish(self, skipped: Sequence[Skipped]) -> None:
        if skipped:
            fs.mkdir(f"{self._staged}/{_SKIPPED}")
            with fs.open(f"{self._staged}/{_SKIPPED}/{_SKIPPED_FILE}", "w") as file:
                file.writelines(json.dumps(record._asdict()) + "\n" for record in skipped)
        fs.open(f"{self._staged}/_SUCCESS", "wb").close()
        replaced = self._check(JobFailed)
        try:
            if self._is_fixed():
                self._move_files(replaced)
            else:
                self._move_directory()
        except (FileExistsError, FileNotFoundError):
            raise JobFailed(f"another run wrote output {self._name} first, and it is left as it is") from None

    def _move_directory(self) -> None:
        assert self._scratch
        fs.mkdir(os.path.dirname(self.path))
        if not fs.exists(self.path):
            fs.rename(self._staged, self.path)
            return
        # The user may have made it private.
        fs.copy_mode(self.path, self._staged)
        if not self._overwrite:
            try:
                fs.remove(self.path)
            except OSError:
                raise FileExistsError from None
            fs.rename(self._staged, self.path)
            return
        # Not into scratch yet: were this process killed between the renames, a later run would clear it.
        aside = f"{self.path}.old-{os.urandom(4).hex()}"
        try:
            fs.rename(self.path, aside)
            fs.rename(self._staged, self.path)
        finally:
            if fs.exists(aside):
                fs.rename(aside, f"{self._scratch.path}/old" if fs.exists(self.path) else self.path)

    def _move_files(self, replaced: list[fs.FileInfo]) -> None:
        """`_SUCCESS` goes first and comes last, so that it always marks a whole output."""
        for entry in sorted(replaced, key=lambda entry: not entry.path.endswith("_SUCCESS")):
            fs.remove(entry.path, recursive=True)
        for entry in sorted(fs.ls(self._staged), key=lambda entry: entry.path.endswith("_SUCCESS")):
            fs.rename(entry.path, f"{self.path}/{os.path.basename(entry.path)}")


def output_for(name: str, options: Options, inputs: Iterable[str]) -> Output | None:
    """Check an output. None leaves it all to the engine."""
    if not options.hadoop_writes(name):
        return Output(name, options.overwrite, inputs)
    if options.overwrite:
        raise Refused(
            f"--overwrite cannot check {name}, which only Hadoop can reach; remove it with hadoop fs"
        )
    return None
