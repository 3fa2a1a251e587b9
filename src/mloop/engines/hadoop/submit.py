"""One job as stock Pipes sees it: a program, its layers, an input and an output."""

import pickle
import posixpath
from collections.abc import Mapping
from pathlib import Path

from mloop import fs
from mloop.base.errors import JobFailed, Refused
from mloop.base.options import Options
from mloop.engines.base import Submission
from mloop.engines.commit import attempts_folder, commit
from mloop.engines.hadoop import properties, splits
from mloop.engines.hadoop.client import PipesClient
from mloop.engines.hadoop.messages import Work
from mloop.engines.hadoop.monitor import Monitor
from mloop.engines.hadoop.program import write_program
from mloop.formats.encodings import Encoding
from mloop.fs.copying import copy_files
from mloop.fs.hdfs import create_as, locate, on_hdfs
from mloop.shipping import bundle, store
from mloop.shipping.packages import Platform


class PipesJob:
    def __init__(
        self,
        submission: Submission,
        options: Options,
        site: Mapping[str, str],
        home: str,
        folder: str,
        local: str,
    ) -> None:
        """`home` is MLoop's own folder on HDFS. `folder` is scratch there, and `local` on this machine."""
        self._options = options
        self._site = site
        self._home = home
        self._submission = submission
        self._folder = folder
        self._local = Path(local)
        self._notices = f"{folder}/notices"
        self._ranges = [span for split in submission.splits for span in split]
        # Earlier results and items have no location, and only MLoop can read them.
        are_files = [bool(span.file.location) for span in self._ranges]
        self._java_reads = bool(options.java_reader) and any(are_files)
        if self._java_reads and not all(are_files):
            raise Refused("--java-reader cannot read files in a job that also takes results or items")
        if self._java_reads and (submission.history.internal or options.split_records):
            raise Refused("total_order and --split-records need MLoop's own readers, not --java-reader")
        directory = submission.directory
        self._java_writes = bool(options.java_writer and directory)
        if self._java_writes and (options.compress or options.output_format or options.separator):
            raise Refused(
                "--java-writer decides the output's format; configure it with -D, not other options"
            )
        self._foreign_output = options.hadoop_writes(directory or "")
        is_in_reach = directory and (on_hdfs(directory) or self._foreign_output)
        self._output = directory if directory and is_in_reach else f"{folder}/output"

    def run(self) -> None:
        submission, history = self._submission, self._submission.history
        fs.mkdir(self._notices)
        largest = max(history.split_sizes)
        settings = properties.polling(len(submission.splits) + history.reducers, self._site)
        settings |= properties.for_job(history.name, self._options, self._site, largest)
        settings |= self._program() | self._input() | self._output_settings()
        # Together, since closing a file on HDFS can take half a second.
        copy_files({str(path): f"{self._folder}/{path.name}" for path in self._local.iterdir()})
        monitor = Monitor(history, self._options, self._notices)
        with PipesClient(settings, self._local) as client:
            for event in client.events():
                if submission.cancelled.is_set():
                    raise JobFailed("the job was cancelled")
                monitor.observe(event)
            monitor.poll()
            if not client.succeeded():
                if not client.log.submitted:
                    raise Refused(f"Hadoop refused the job:\n{client.log.complaint()}")
                raise JobFailed(f"{monitor.last_failure}\nHadoop says: {client.log.complaint()}".strip())
        monitor.settle()
        maps, reduces = len(history.map_reports), len(history.reduce_reports)
        if reduces != history.reducers or (maps != len(submission.splits) and not self._java_reads):
            raise JobFailed(
                f"Hadoop ended the job after only {maps} maps and {reduces} reduces had succeeded"
            )
        if submission.directory:
            self._commit(submission.directory)

    def _program(self) -> dict[str, str]:
        submission, options = self._submission, self._options
        nodes = Platform.named(options.platform)
        layers = bundle.layers_for(
            submission.needs,
            submission.plan.stage_files,
            submission.payload.files,
            nodes,
            "hadoop",
            arrays=submission.payload.arrays,
            compiler=bundle.compiles(submission.plan, sum(submission.history.split_sizes)),
            environment=options.node_environment,
        )
        urls = store.upload(layers, f"{self._home}/layers")
        files = enumerate(dict.fromkeys(span.file for span in self._ranges if self._java_reads))
        work = Work(
            bundle.for_nodes(submission.payload, submission.needs),
            [] if self._java_reads else [pickle.dumps(split) for split in submission.splits],
            {file.location: (rank, file.source, file.path) for rank, file in files},
            self._notices,
            attempts_folder(self._output),
            Encoding.named(options.encoding, options.encoding_errors),
        )
        with open(self._local / "program", "wb") as file:
            write_program(file, pickle.dumps(work), layers, nodes.machine, options.node_python, whole=False)
        return {
            "mapreduce.pipes.executable": f"{self._folder}/program",
            "mapreduce.job.cache.archives": ",".join(f"{url}#mloop-{role}" for role, url in urls.items()),
            "mapreduce.job.reduces": str(submission.plan.reducers),
            "mapreduce.job.hdfs-servers": ",".join(self._file_systems()),
        }

    def _file_systems(self) -> list[str]:
        """Return those that workers open, for which a secured cluster must give them tokens."""
        paths = [self._folder, self._output, *(span.file.location for span in self._ranges)]
        roots = {locate(path)[0] for path in paths if on_hdfs(path)}
        return sorted(roots | set(filter(None, [self._options.properties.get("mapreduce.job.hdfs-servers")])))

    def _input(self) -> dict[str, str]:
        if self._java_reads:
            locations = dict.fromkeys(span.file.location for span in self._ranges)
            listed = [path for path in locations if on_hdfs(path)]
            settings = {
                "mapreduce.pipes.isjavarecordreader": "true",
                "mapred.input.format.class": properties.java_class(self._options.java_reader or ""),
                "mapreduce.input.fileinputformat.input.dir.recursive": "true",
                "mapreduce.input.fileinputformat.inputdir": properties.path_list(
                    listed, (path for path in locations if not on_hdfs(path))
                ),
            }
            if self._options.split_size:
                total = sum(self._submission.history.split_sizes)
                settings["mapreduce.job.maps"] = str(max(1, -(-total // self._options.split_size)))
                settings["mapreduce.input.fileinputformat.split.minsize"] = str(self._options.split_size)
            return settings
        return splits.describe(self._submission.splits, self._local, self._folder)

    def _output_settings(self) -> dict[str, str]:
        settings = {
            "mapreduce.output.fileoutputformat.outputdir": self._output
            if self._java_writes
            else f"{self._folder}/unused",
            "mapreduce.pipes.isjavarecordwriter": str(self._java_writes).lower(),
        }
        if self._java_writes:
            settings["mapred.output.format.class"] = properties.java_class(self._options.java_writer or "")
        if self._foreign_output:
            # Nothing but Hadoop's commit publishes this output, and the default moves parts in one by one.
            return settings | {"mapreduce.fileoutputcommitter.algorithm.version": "1"}
        if self._java_writes and self._output == self._submission.directory:
            fs.remove(self._output)  # Hadoop's writers refuse even an empty directory.
        return settings | {"mapreduce.fileoutputcommitter.marksuccessfuljobs": "false"}

    def _commit(self, directory: str) -> None:
        if on_hdfs(directory) and (creating := properties.creating(self._options)):
            create_as(directory, creating)
        if not self._java_writes:
            history = self._submission.history
            commit([*history.map_reports, *history.reduce_reports], directory)
        elif self._output != directory:
            # Hadoop's writer has committed its own parts.
            parts = (entry.path for entry in fs.ls(self._output))
            copy_files({part: f"{directory}/{posixpath.basename(part)}" for part in parts})
