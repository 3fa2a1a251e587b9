"""Chains of jobs on the command line: `--then`, `--repeat` and `--until-zero`."""

import argparse
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mloop.api.result import Result
from mloop.base.errors import JobFailed, Refused


@dataclass
class Step:
    path: str
    repeat: int | None = None
    until_zero: str | None = None

    @property
    def loops(self) -> bool:
        return self.repeat is not None or self.until_zero is not None


class _InOrder(argparse.Action):
    """Keeps the chain's arguments in one list, since each binds to the job before it."""

    def __call__(
        self, parser: Any, namespace: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        namespace.chain = [*namespace.chain, (self.dest, value)]


def add_arguments(group: Any) -> None:
    def add(flag: str, metavar: str, help: str, **more: Any) -> None:
        group.add_argument(flag, action=_InOrder, metavar=metavar, help=help, **more)

    add("--then", "JOB", "then run JOB on the result of the previous job")
    add(
        "--repeat",
        "N",
        "run the previous job N times; each round reads the result of the round before",
        type=int,
    )
    add("--until-zero", "COUNTER", "repeat the previous job until this counter is 0 after a round")
    group.set_defaults(chain=[])


def steps(args: argparse.Namespace) -> list[Step]:
    found = [Step(args.job)]
    for name, value in args.chain:
        if name == "then":
            found.append(Step(value))
        elif getattr(found[-1], name) is not None:
            raise Refused(f"--{name.replace('_', '-')} is given twice for {found[-1].path}")
        elif name == "repeat" and value < 1:
            raise Refused(f"--repeat cannot be {value}: it must be 1 or more")
        else:
            setattr(found[-1], name, value)
    return found


def run(
    chain: Sequence[Step], inputs: Any, run_round: Callable[[int, Any, bool], Result | None]
) -> Result | None:
    """Call `run_round(step number, inputs, whether it is known to be the last round)` for each round."""
    result = None
    for number, step in enumerate(chain):
        counter = step.until_zero
        for round_ in itertools.count(1):
            is_last = number == len(chain) - 1 and counter is None and round_ == (step.repeat or 1)
            inputs = result = run_round(number, inputs, is_last)
            if counter is None:
                if round_ == (step.repeat or 1):
                    break
                continue
            counters = result.counters if result is not None else {}
            if round_ == 1 and counter not in counters:
                known = f"it has {', '.join(map(repr, counters))}" if counters else "it has no counters"
                raise JobFailed(
                    f"--until-zero {counter}: {step.path} never touched that counter ({known}). "
                    "Adding 0 to a counter declares it"
                )
            if not counters.get(counter):
                break
            if round_ == step.repeat:
                raise JobFailed(
                    f"counter {counter!r} is still {counters[counter]:,} after the {round_} rounds of "
                    f"{step.path} that --repeat allows"
                )
    return result
