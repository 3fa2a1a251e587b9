"""List, copy and remove files, locally, on HDFS or on S3.

A path is local unless it is a URL. For example, hdfs:///path is on your Hadoop cluster.
Put quotes around a pattern such as 'hdfs:///counts/part-*', so that the shell leaves it alone.
No action ever overwrites a file.

examples:
  mloop fs put books hdfs:///
  mloop fs ls hdfs:///books
  mloop fs cat hdfs:///counts
  mloop fs get hdfs:///counts .
"""

import argparse
import shutil
import sys
import time
from collections.abc import Callable

from mloop import fs
from mloop.base.errors import MLoopError, Refused
from mloop.fs.base import BadPath
from mloop.fs.transfers import copy_all, destinations, expanded
from mloop.fs.walking import check_regular, descend, visible


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add(name: str, act: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary)
        action.add_argument("paths", nargs="+", metavar="PATH")
        action.set_defaults(act=act)
        return action

    add("ls", _ls, "list the size, modification time and path of each file in a directory").add_argument(
        "-R", "--recursive", action="store_true", help="list the contents of subdirectories too"
    )
    add("cat", _cat, "print files; for a directory, print the files in it that a job would read")
    add("put", _copy, "copy files or directories to HDFS").add_argument("target", metavar="TARGET")
    add("get", _copy, "copy files or directories from HDFS").add_argument("target", metavar="TARGET")
    add("cp", _copy, "copy between any two file systems").add_argument("target", metavar="TARGET")
    add("mv", _mv, "move or rename files within one file system").add_argument("target", metavar="TARGET")
    add("mkdir", _mkdir, "create directories and their parents")
    add("rm", _rm, "remove files permanently").add_argument(
        "-r", "--recursive", action="store_true", help="remove directories and their contents"
    )


def run(args: argparse.Namespace) -> int:
    try:
        if args.act is not _mkdir:
            args.paths = [path for given in args.paths for path in expanded(given)]
        args.act(args)
    except BrokenPipeError:
        raise
    except BadPath as error:
        raise Refused(str(error)) from None
    except OSError as error:
        raise MLoopError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
    return 0


def _ls(args: argparse.Namespace) -> None:
    for path in args.paths:
        for entry in fs.walk(path) if args.recursive else fs.ls(path):
            modified = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.modified))
            print(f"{'-' if entry.is_dir else entry.size:>13}  {modified}  {entry.path}{'/' * entry.is_dir}")


def _cat(args: argparse.Namespace) -> None:
    for path in args.paths:
        for entry in descend(fs.stat(path), visible):
            if entry.is_dir:
                continue
            if entry.path != path:
                check_regular(entry)
            with fs.open(entry.path, "rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)


def _copy(args: argparse.Namespace) -> None:
    copy_all(args.paths, args.target)


def _mv(args: argparse.Namespace) -> None:
    for source, target in destinations(args.paths, args.target).items():
        fs.rename(source, target)


def _mkdir(args: argparse.Namespace) -> None:
    for path in args.paths:
        fs.mkdir(path)


def _rm(args: argparse.Namespace) -> None:
    for path in args.paths:
        fs.remove(path, recursive=args.recursive)
