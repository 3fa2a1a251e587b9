"""A class data archive, which takes a third off a small job by sparing each JVM most of its class loading."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from mloop.tools.cluster.java import java_home

_JOB_SECONDS = "180"

CONTAINER_OPTIONS = (
    "yarn.app.mapreduce.am.admin-command-opts",
    "mapreduce.admin.map.child.java.opts",
    "mapreduce.admin.reduce.child.java.opts",
)


def archive_path(lib: Path) -> Path:
    """Return the archive for these jars and this build of Java. A JVM ignores one that does not fit it."""
    java = java_home() / "bin/java"
    key = hashlib.sha256(f"{java} {java.stat().st_mtime} {lib.stat().st_mtime}".encode()).hexdigest()
    return lib.with_name(f"{lib.name}-{key[:12]}.jsa")


def write_archive(lib: Path, environment: Mapping[str, str]) -> None:
    """Run a tiny job and archive the classes that its JVMs load. Failure costs only speed."""
    with tempfile.TemporaryDirectory(dir=lib.parent) as work:
        listing = f"-XX:DumpLoadedClassList={work}/%p.classes"
        Path(work, "input").write_text("a\tb\n")
        options = [f"-D{name}={listing}" for name in CONTAINER_OPTIONS]
        options += [
            "-Dmapreduce.job.name=warm-up",
            "-Dmapreduce.job.maps=1",
            "-program",
            f"file:{work}/input",
        ]
        options += ["-input", f"file:{work}/input", "-output", f"file:{work}/output"]
        for flag, name in {
            "-inputformat": "KeyValueTextInputFormat",
            "-map": "lib.IdentityMapper",
            "-partitioner": "lib.HashPartitioner",
            "-reduce": "lib.IdentityReducer",
            "-writer": "TextOutputFormat",
        }.items():
            options += [flag, f"org.apache.hadoop.mapred.{name}"]
        job = subprocess.run(
            ["timeout", _JOB_SECONDS, Path(environment["HADOOP_HOME"], "bin/mapred"), "pipes", *options],
            env={**os.environ, **environment, "HADOOP_CLIENT_OPTS": listing},
            capture_output=True,
        )
        if job.returncode:
            return
        # Newer JVMs number the classes, each list from 0.
        lines = (line for path in Path(work).glob("*.classes") for line in path.read_text().splitlines())
        classes = dict.fromkeys(re.sub(r" id: \d+$", "", line) for line in lines if " source: " not in line)
        Path(work, "all").write_text("\n".join(classes) + "\n")
        dump = [
            "-Xshare:dump",
            f"-XX:SharedClassListFile={work}/all",
            f"-XX:SharedArchiveFile={work}/archive",
        ]
        java = subprocess.run([java_home() / "bin/java", *dump, "-cp", f"{lib}/*"], capture_output=True)
        if not java.returncode:
            Path(work, "archive").replace(archive_path(lib))
