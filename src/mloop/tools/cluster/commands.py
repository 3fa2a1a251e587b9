"""`hadoop`, `hdfs`, `mapred` and `yarn` for a cluster made of jars, which come without Hadoop's scripts."""

import shlex
from collections.abc import Sequence
from pathlib import Path

# Each subcommand is the stock class that Hadoop's own script runs.
_CLASSES = {
    "hadoop": {
        "fs": "fs.FsShell",
        "jar": "util.RunJar",
        "key": "crypto.key.KeyShell",
        "version": "util.VersionInfo",
    },
    "hdfs": {
        "crypto": "hdfs.tools.CryptoAdmin",
        "dfs": "fs.FsShell",
        "dfsadmin": "hdfs.tools.DFSAdmin",
        "fsck": "hdfs.tools.DFSck",
        "haadmin": "hdfs.tools.DFSHAAdmin",
    },
    "mapred": {
        "job": "mapred.JobClient",
        "pipes": "mapred.pipes.Submitter",
        "queue": "mapred.JobQueueClient",
        "streaming": "streaming.HadoopStreaming",
    },
    "yarn": {
        "application": "yarn.client.cli.ApplicationCLI application",
        "jar": "util.RunJar",
        "logs": "yarn.client.cli.LogsCLI",
        "node": "yarn.client.cli.NodeCLI",
        "rmadmin": "yarn.client.cli.RMAdminCLI",
    },
}

_SCRIPT = """#!/usr/bin/env bash
classpath={lib}:${{HADOOP_CONF_DIR:-{conf}}}${{HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}}
case $1 in
{cases}
  classpath) echo "$classpath"; exit ;;
  *) echo "usage: {name} {choices}|classpath ..." >&2; exit 2 ;;
esac
shift
exec {java} $HADOOP_CLIENT_OPTS -cp "$classpath" $main "$@"
"""


def write_commands(folder: Path, java: Sequence[str], lib: Path, conf: Path) -> None:
    """Write the four scripts into `folder`. `java` is the JVM's command with its options."""
    folder.mkdir(exist_ok=True)
    for name, classes in _CLASSES.items():
        script = _SCRIPT.format(
            name=name,
            java=shlex.join(java),
            lib=shlex.quote(f"{lib}/*"),
            conf=shlex.quote(str(conf)),
            choices="|".join(classes),
            cases="\n".join(
                f"  {word}) main='org.apache.hadoop.{main}' ;;" for word, main in classes.items()
            ),
        )
        (folder / name).write_text(script)
        (folder / name).chmod(0o700)
