"""The variables that Hadoop gives a task's process."""

import getpass
import os
import time
from collections.abc import Mapping
from contextlib import suppress

from mloop import fs
from mloop.core.context import Task
from mloop.languages.commands.variables import variables


class Environment:
    """The variables that tell a task about its job. `local` is the prefix of a local file's URL.

    `cache` has the sources of the "files" and of the "archives" in the task's directory, by name.
    With `as_typed`, a relative input path stays relative in its URL, as in mrjob's `file://users.txt`.
    """

    def __init__(
        self,
        properties: Mapping[str, object],
        given: Mapping[str, str],
        local: str,
        cache: Mapping[str, Mapping[str, str]] = {},
        *,
        as_typed: bool = False,
    ) -> None:
        self._job = f"{time.time_ns() // 1_000_000}_0001"
        known: dict[str, object] = {"mapreduce.job.id": f"job_{self._job}"}
        with suppress(KeyError, OSError):
            known["mapreduce.job.user.name"] = getpass.getuser()
        for kind, sources in cache.items():
            known[f"mapreduce.job.cache.{kind}"] = ",".join(
                f"{path}#{name}" for name, path in sources.items()
            )
            known[f"mapreduce.job.cache.local.{kind}"] = ",".join(f"./{name}" for name in sources)
        self._variables = variables({**known, **properties})
        self._given = dict(given)
        self._local, self._as_typed = local, as_typed
        self._directory = os.getcwd()

    def url(self, path: str) -> str:
        """Return the URL of a file that the driver knows as `path`."""
        if "://" in path:
            return fs.qualify(path) if fs.scheme(path) != "file" else self.url(path.removeprefix("file://"))
        return self._local + os.path.normpath(os.path.join(self._directory, path))

    def of(self, task: Task) -> dict[str, str]:
        span = task.input_range
        name = f"{self._job}_{'m' if span else 'r'}_{task.partition:06d}"
        properties: dict[str, object] = {
            "mapreduce.task.id": f"task_{name}",
            "mapreduce.task.attempt.id": f"attempt_{name}_{task.attempt}",
            "mapreduce.task.ismap": "true" if span else "false",
            "mapreduce.task.partition": task.partition,
            "mapreduce.job.local.dir": task.scratch,
            "mapreduce.task.output.dir": task.output_folder(),
        }
        if span:
            path = span.file.path
            keeps_path = self._as_typed and "://" not in path
            properties["mapreduce.map.input.file"] = self._local + path if keeps_path else self.url(path)
            properties["mapreduce.map.input.start"] = span.start
            properties["mapreduce.map.input.length"] = span.size
        return self._variables | variables(properties) | self._given
