"""The Hadoop engine: moves inputs and output to and from HDFS, and sizes tasks for YARN."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Sequence
from functools import cached_property

from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.engines.base import Capabilities, Engine, Submission
from mloop.engines.hadoop import properties, rounds
from mloop.engines.hdfs_home import Home, place
from mloop.fs import hadoop_site
from mloop.fs.hdfs import on_hdfs
from mloop.fs.scratch import Scratch

# A task costs seconds to start, so splits are large.
_LEAST_SPLIT = 8 << 20
# The client copies this much in the time that YARN takes to start and end a job.
_LIGHT_WORK = 1 << 30

_advisor = rounds.Advisor()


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
        root = self.site.get("fs.defaultFS", "file:///")
        if self.site.get("mapreduce.framework.name") != "yarn" or not on_hdfs(root):
            raise Refused(
                f"{conf} describes no cluster: it must set mapreduce.framework.name to yarn and fs.defaultFS "
                "to HDFS. `mloop cluster up` starts one on this machine"
            )
        self._home = Home(self.site, options)
        has_network = not re.match(r"hdfs://(localhost|127\.0\.0\.1)\b", root)
        self.compress_blocks = has_network
        # The more HDFS blocks a split spans, the more of it may be on another machine.
        self._most_split = (256 if has_network else 512) << 20

    @cached_property
    def slots(self) -> int:
        from mloop.engines.hadoop import capacity

        largest = properties.for_job("", self.options, self.site, self.options.split_size or self._most_split)
        return self.options.workers or capacity.slots(self.site | largest)

    def split_size(self, total: int) -> int:
        share = max(1, -(-total // self.slots))
        waves = -(-share // self._most_split)
        # Like Hadoop, give even a small input two maps: it may be much work.
        return max(-(-share // waves), min(_LEAST_SPLIT, max(64 << 10, -(-total // 2))))

    def scratch(self) -> Scratch:
        return self._home.scratch()

    def place(self, paths: Sequence[str], scratch: Scratch) -> Sequence[str]:
        return place(paths, scratch, lambda path: on_hdfs(path) or self.options.hadoop_reads(path))

    def for_light_work(self, size: int) -> Engine:
        options = self.options
        if size > _LIGHT_WORK or options.java_reader or options.java_writer or properties.creating(options):
            return self
        from mloop.engines.local.engine import LocalEngine

        return LocalEngine(Options().updated({"memory": self.options.memory}))

    def run(self, submission: Submission) -> None:
        from mloop.engines.hadoop.submit import PipesJob

        scratch, local = self.scratch(), Scratch()
        try:
            PipesJob(submission, self.options, self.site, self._home.path, scratch.path, local.path).run()
        finally:
            scratch.remove()
            local.remove()
        _advisor.advise(submission.history)
