"""List, copy and remove files, locally or on HDFS.

A path is local unless it is a URL: hdfs:///path is on the configured cluster.
Quote a pattern like 'hdfs:///counts/part-*'. Nothing is ever overwritten.

examples:
  mloop fs put books hdfs:///
  mloop fs ls hdfs:///books
  mloop fs cat hdfs:///counts
  mloop fs get hdfs:///counts .
"""

import argparse
import os
import posixpath
import shutil
import sys
import time
from collections.abc import Callable

from mloop import fs
from mloop.base.errors import MLoopError, Refused
from mloop.fs.copying import copy
from mloop.fs.globbing import matches, visible


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add(name: str, act: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary, description=summary)
        action.add_argument("paths", nargs="+", metavar="PATH")
        action.set_defaults(act=act)
        return action

    add("ls", _ls, "list directories: size, time and path")
    add("cat", _cat, "print files; for a directory, its files but those that start with _ or .")
    add("put", _copy, "copy files or directories to HDFS").add_argument("target", metavar="TARGET")
    add("get", _copy, "copy files or directories from HDFS").add_argument("target", metavar="TARGET")
    add("mv", _mv, "move within one file system").add_argument("target", metavar="TARGET")
    add("mkdir", _mkdir, "create directories and their parents")
    add("rm", _rm, "remove files for good").add_argument(
        "-r", "--recursive", action="store_true", help="remove directories and all that they hold"
    )


def run(args: argparse.Namespace) -> int:
    try:
        if args.act is not _mkdir:
            args.paths = [path for given in args.paths for path in _expanded(given)]
        args.act(args)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MLoopError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
    return 0


def _expanded(path: str) -> list[str]:
    return [path] if os.path.islink(path) else [found.path for found in matches(path)]


def _ls(args: argparse.Namespace) -> None:
    for path in args.paths:
        for entry in fs.ls(path):
            modified = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.modified))
            print(f"{'-' if entry.is_dir else entry.size:>13}  {modified}  {entry.path}{'/' * entry.is_dir}")


def _cat(args: argparse.Namespace) -> None:
    for path in args.paths:
        _print(fs.stat(path))


def _print(source: fs.FileInfo) -> None:
    if source.is_dir:
        for entry in visible(source.path):
            _print(entry)
    else:
        with fs.open(source.path, "rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)


def _destinations(args: argparse.Namespace) -> list[tuple[str, str]]:
    """Pair each source with its new path: inside the target if that is a directory, as `cp` does."""
    if fs.exists(args.target) and fs.stat(args.target).is_dir:
        names = [posixpath.basename(fs.qualify(path)) for path in args.paths]
        return [
            (path, posixpath.join(args.target, name)) for path, name in zip(args.paths, names, strict=True)
        ]
    if len(args.paths) > 1 or (args.target.endswith("/") and not fs.stat(args.paths[0]).is_dir):
        raise Refused(f"there is no directory {args.target}; make it with `mloop fs mkdir`")
    return [(args.paths[0], args.target)]


def _copy(args: argparse.Namespace) -> None:
    for source, target in _destinations(args):
        copy(source, target)


def _mv(args: argparse.Namespace) -> None:
    for source, target in _destinations(args):
        fs.rename(source, target)


def _mkdir(args: argparse.Namespace) -> None:
    for path in args.paths:
        fs.mkdir(path)


def _rm(args: argparse.Namespace) -> None:
    for path in args.paths:
        fs.remove(path, recursive=args.recursive)
