"""Hadoop's jars, resolved by Maven once per version and kept in the user's cache."""

import fcntl
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from mloop.base.errors import Refused
from mloop.base.folders import cache_folder
from mloop.tools.cluster.java import maven

DEFAULT_VERSION = "3.4.2"

# The servers mark hadoop-common, hadoop-hdfs-client and the timeline service as provided, so those are here.
_ARTIFACTS = (
    "hadoop-common",
    "hadoop-hdfs",
    "hadoop-hdfs-client",
    "hadoop-yarn-server-resourcemanager",
    "hadoop-yarn-server-nodemanager",
    "hadoop-yarn-server-timelineservice",
    "hadoop-mapreduce-client-app",
    "hadoop-mapreduce-client-shuffle",
    "hadoop-mapreduce-client-jobclient",
    "hadoop-mapreduce-client-hs",
)

# Logback would be a second SLF4J binding beside reload4j.
_DEPENDENCY = """<dependency>
  <groupId>org.apache.hadoop</groupId><artifactId>{artifact}</artifactId><version>{version}</version>
  <exclusions><exclusion><groupId>ch.qos.logback</groupId><artifactId>*</artifactId></exclusion></exclusions>
</dependency>"""

_POM = """<project>
<modelVersion>4.0.0</modelVersion>
<groupId>mloop</groupId><artifactId>hadoop-jars</artifactId><version>1</version><packaging>pom</packaging>
<dependencies>{dependencies}</dependencies>
</project>"""

DEPENDENCY_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"


def lib_folder(version: str = DEFAULT_VERSION) -> Path:
    """Return the folder of a release's jars, fetching them first if needed. `FOLDER/*` is a class path."""
    if not re.fullmatch(r"3\.\d+\.\d+", version):
        raise Refused(f"{version!r} is not a release of Hadoop 3, such as {DEFAULT_VERSION}")
    cache = cache_folder("hadoop")
    folder = cache / version
    if not folder.is_dir():
        with open(cache / "fetch.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                _fetch(version, folder)
    return folder


def _fetch(version: str, folder: Path) -> None:
    mvn = maven()
    print(f"mloop: fetching Hadoop {version} with Maven, once", file=sys.stderr)
    # No daemon needs Streaming, and its jar could not be resolved for 3.5.0.
    artifacts = [*_ARTIFACTS, "hadoop-streaming"] if version == DEFAULT_VERSION else _ARTIFACTS
    dependencies = "".join(_DEPENDENCY.format(artifact=name, version=version) for name in artifacts)
    with tempfile.TemporaryDirectory(dir=folder.parent) as work:
        Path(work, "pom.xml").write_text(_POM.format(dependencies=dependencies))
        tests = f"-Dartifact=org.apache.hadoop:hadoop-hdfs:{version}:jar:tests"
        goals = [
            f"{DEPENDENCY_PLUGIN}:copy-dependencies",
            "-DincludeScope=runtime",
            f"{DEPENDENCY_PLUGIN}:copy",
            tests,
        ]
        done = subprocess.run(
            [mvn, "--batch-mode", "--quiet", *goals, "-DoutputDirectory=lib"],
            cwd=work,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            raise Refused(f"Maven could not fetch Hadoop {version}:\n{done.stdout.strip()[:2000]}")
        lib = Path(work, "lib")
        _keep_web_pages(lib / f"hadoop-hdfs-{version}-tests.jar", lib / f"hadoop-hdfs-{version}-webapps.jar")
        lib.rename(folder)


def _keep_web_pages(tests: Path, pages: Path) -> None:
    """HDFS needs its pages, which are in its tests' jar beside settings that must not apply."""
    with zipfile.ZipFile(tests) as source, zipfile.ZipFile(pages, "w") as target:
        for entry in source.infolist():
            if entry.filename.startswith("webapps/"):
                target.writestr(entry, source.read(entry))
    tests.unlink()
