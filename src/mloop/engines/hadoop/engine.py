"""The Hadoop engine: moves inputs and output to and from HDFS, and sizes tasks for YARN."""

from __future__ import annotations

import getpass
import importlib.util
import os
import re
import secrets
from collections.abc import Sequence
from functools import cached_property

from mloop import fs
from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.engines.base import Capabilities, Engine, Submission
from mloop.engines.hadoop import properties
from mloop.fs import hadoop_site
from mloop.fs.copying import copy_files
from mloop.fs.hdfs import on_hdfs
from mloop.fs.scratch import Scratch

# A task costs seconds to start, so splits are large.
_LEAST_SPLIT = 8 << 20
# The client copies this much in the time that YARN takes to start and end a job.
_LIGHT_WORK = 1 << 30


def require_extra() -> None:
    if not all(importlib.util.find_spec(name) for name in ("hdfs_native", "packaging")):
        raise Refused('Hadoop needs MLoop\'s `hadoop` extra: in its source folder, pip install ".[hadoop]"')


class HadoopEngine(Engine):
    capabilities = Capabilities(ships_files=True, properties=True, java_formats=True, slow_start=True)
    tasks_per_slot = 1

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        require_extra()
        properties.check(options)
        conf = hadoop_site.conf_folder()
        hadoop_site.mapred_command()
        self.site = hadoop_site.read_site(conf)
        root = self.site.get("fs.defaultFS", "file:///").rstrip("/")
        if self.site.get("mapreduce.framework.name") != "yarn" or not on_hdfs(root):
            raise Refused(
                f"{conf} describes no cluster: it must set mapreduce.framework.name to yarn and fs.defaultFS "
                "to HDFS. `mloop cluster up` starts one on this machine"
            )
        user = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
        home = f"{root}{self.site.get('dfs.user.home.dir.prefix', '/user')}/{user}/.mloop"
        self.home = fs.qualify(options.properties.get("mloop.home") or self.site.get("mloop.home") or home)
        if not on_hdfs(self.home):
            raise Refused(f"mloop.home must be an hdfs:// URL, not {self.home}")
        has_network = not re.match(r"hdfs://(localhost|127\.0\.0\.1)\b", root)
        self.compress_blocks = has_network
        # The more HDFS blocks a split spans, the more of it may be on another machine.
        self._most_split = (256 if has_network else 512) << 20

    @cached_property
    def slots(self) -> int:
        from mloop.engines.hadoop import capacity

        return self.options.workers or capacity.slots({**self.site, **self.options.properties})

    def split_size(self, total: int) -> int:
        share = max(1, -(-total // self.slots))
        waves = -(-share // self._most_split)
        # Like Hadoop, give even a small input two maps: it may be much work.
        return max(-(-share // waves), min(_LEAST_SPLIT, max(64 << 10, -(-total // 2))))

    def scratch(self) -> Scratch:
        try:
            fs.mkdir(self.home, private=True)
        except PermissionError:
            raise Refused(
                f"cannot create {self.home}: name a folder of yours with -D mloop.home=URL"
            ) from None
        except OSError as error:
            raise Refused(f"{error.strerror}. Is the cluster running? `mloop doctor` checks") from None
        return Scratch(self.home)

    def place(self, paths: Sequence[str], scratch: Scratch) -> Sequence[str]:
        copies: dict[str, str] = {}
        for path in paths:
            if not (on_hdfs(path) or self.options.hadoop_reads(path)):
                # HDFS does not take every local name, and Hadoop's readers choose a codec by the suffix.
                suffix = re.search(r"(\.[A-Za-z0-9]+)?$", path)
                copies[path] = f"{scratch.path}/{secrets.token_hex(8)}{suffix[0] if suffix else ''}"
        copy_files(copies)
        return [copies.get(path, path) for path in paths]

    def for_light_work(self, size: int) -> Engine:
        if size > _LIGHT_WORK or self.options.java_reader or self.options.java_writer:
            return self
        from mloop.engines.local.engine import LocalEngine

        return LocalEngine(Options().updated({"memory": self.options.memory}))

    def run(self, submission: Submission) -> None:
        from mloop.engines.hadoop.submit import PipesJob

        scratch, local = self.scratch(), Scratch()
        try:
            PipesJob(submission, self.options, self.site, self.home, scratch.path, local.path).run()
        finally:
            scratch.remove()
            local.remove()
