"""The table of options as command-line arguments."""

import argparse
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from mloop.base.errors import Refused
from mloop.base.options import Options, assignments, flag

_TITLES = {"where": "where and how to run", "hadoop": "Hadoop and Spark", "watching": "progress and reports"}


def add_options(parser: argparse.ArgumentParser, wanted: Collection[str] | None = None) -> dict[str, Any]:
    """Add all options, or those whose name or group is `wanted`. Return the parser's groups by name."""
    groups: dict[str, Any] = {}
    for option in fields(Options):
        about = option.metadata
        if wanted is not None and option.name not in wanted and about["group"] not in wanted:
            continue
        if about["group"] not in groups:
            groups[about["group"]] = parser.add_argument_group(_TITLES.get(about["group"], about["group"]))
        flags = dict.fromkeys(filter(None, [about["short"], flag(option.name)]))
        how: dict[str, Any] = {"action": "store_true"}
        if about["metavar"]:
            how = {
                "metavar": about["metavar"],
                "action": "append" if about["repeats"] else "store",
            }
        groups[about["group"]].add_argument(*flags, dest=option.name, help=about["help"], **how)
    return groups


def options_from(args: argparse.Namespace) -> Options:
    return Options().updated({option.name: getattr(args, option.name, None) for option in fields(Options)})


def add_task_arguments(group: Any) -> None:
    """Add `--param` and `--file`."""
    group.add_argument(
        "--param",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter, which the job reads as mloop.task().params[NAME] (repeatable)",
    )
    group.add_argument(
        "--file",
        action="append",
        default=[],
        metavar="PATH",
        help="send a file to every task, which opens it by its name without the folder (repeatable)",
    )


def params_from(args: argparse.Namespace) -> dict[str, Any]:
    try:
        return assignments(args.param)
    except ValueError as error:
        raise Refused(f"--param {error}") from None
