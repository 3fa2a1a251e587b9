"""Start and stop an Apache Hadoop cluster on this machine, for practice and for tests.

examples:
  mloop cluster up --nodes 3
  mloop run wordcount.py books/ --engine hadoop
  eval "$(mloop cluster env)"; hdfs dfs -ls /
  mloop cluster down
"""

import argparse
import shlex
import sys

from mloop.tools.cluster.daemons import Cluster
from mloop.tools.cluster.jars import DEFAULT_VERSION

_ACTIONS = {
    "up": "start Hadoop's background processes (daemons), unless they are running already",
    "status": "list the daemons and their web pages; the exit status is 1 unless all are running",
    "env": "print shell commands that make MLoop and Hadoop's own commands use this cluster",
    "down": "stop the daemons; the files on HDFS are kept",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for name, summary in _ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=summary)
        action.add_argument(
            "--folder", help="the cluster's folder (default: $MLOOP_CLUSTER or ~/.local/share/mloop/cluster)"
        )
        if name == "up":
            action.add_argument(
                "--nodes",
                type=int,
                metavar="N",
                help="the number of nodes, each a DataNode and a NodeManager (default: 1)",
            )
            action.add_argument(
                "--hadoop", metavar="VERSION", help=f"the version of Hadoop (default: {DEFAULT_VERSION})"
            )
            action.add_argument(
                "--insecure",
                action="store_true",
                help="run without a private network; any user of this machine can then run commands as you",
            )


def run(args: argparse.Namespace) -> int:
    cluster = Cluster(args.folder)
    if args.action == "env":
        for name, value in cluster.environment().items():
            print(f"export {name}={shlex.quote(value)}")
        return 0
    if args.action == "down":
        cluster.down()
        print(f"Stopped. HDFS's data stays in {cluster.folder}", file=sys.stderr)
        return 0
    if args.action == "up":
        cluster.up(args.nodes, args.hadoop, insecure=args.insecure)
    if cluster.shape().insecure and any(cluster.status().values()):
        print("This cluster is insecure: any account on this machine can run jobs as you.", file=sys.stderr)
    return _show(cluster)


def _show(cluster: Cluster) -> int:
    status, pages = cluster.status(), cluster.pages()
    print(f"Hadoop {cluster.shape().version} in {cluster.folder}")
    for daemon, pid in status.items():
        state = f"pid {pid:<8} {pages.get(daemon, '')}" if pid else "stopped"
        print(f"  {daemon:<16} {state}".rstrip())
    return 0 if all(status.values()) else 1
