"""Kinds of target. Each names the runs that it needs, and judges their measurements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import NamedTuple

from bench.results import Measurement, Results, Run


class Verdict(NamedTuple):
    figure: str
    met: bool


@dataclass(frozen=True)
class Target:
    goal: str
    runs: tuple[Run, ...]
    """The first is MLoop's."""
    rule: Callable[..., Verdict]
    """Takes a measurement for each run."""
    work: str = ""
    """What was run, if the first run's input does not say it."""

    def judge(self, results: Results) -> Verdict | None:
        """Return None while some run has not been measured. A failure or a wrong output is a miss."""
        if any(run not in results.measurements for run in self.runs):
            return None
        rows = results.finished(self.runs)
        if len(rows) < len(self.runs):
            return Verdict("a run failed", False)
        if any((run.workload, run.size) in results.disagreements() for run in self.runs):
            return Verdict("outputs differ", False)
        return self.rule(*rows.values())


def faster(run: Run, factor: float, *peers: str) -> Target:
    """`run` is `factor` times as fast as the fastest of the peers, on the same input."""

    def rule(ours: Measurement, *theirs: Measurement) -> Verdict:
        seconds, name = min(zip((row.seconds for row in theirs), peers, strict=True))
        ratio = seconds / ours.seconds
        return Verdict(f"{ratio:.2f}x" + (f" {name}" if len(peers) > 1 else ""), ratio >= factor)

    rival = peers[0] if len(peers) == 1 else f"the fastest of {', '.join(peers)}"
    return Target(f"{factor:g}x as fast as {rival}", (run, *(run._replace(contender=p) for p in peers)), rule)


def faster_on_average(runs: Sequence[Run], factor: float, peer: str, work: str) -> Target:
    """By the geometric mean over several inputs, the runs are `factor` times as fast as the peer."""

    def rule(*rows: Measurement) -> Verdict:
        pairs = zip(rows[: len(runs)], rows[len(runs) :], strict=True)
        ratio = geometric_mean(theirs.seconds / ours.seconds for ours, theirs in pairs)
        return Verdict(f"{ratio:.2f}x", ratio >= factor)

    both = (*runs, *(run._replace(contender=peer) for run in runs))
    return Target(f"{factor:.3g}x as fast as {peer}", both, rule, f"{work}, geometric mean")


def cpu_within(run: Run, factor: float, *peers: str) -> Target:
    def share(ours: Measurement, *theirs: Measurement) -> float:
        return ours.cpu_seconds / min(row.cpu_seconds for row in theirs)

    others = (run._replace(contender=peer) for peer in peers)
    return at_most(f"CPU time over {' or '.join(peers)}'s", factor, "{:.2f}x", share, run, *others)


def within(run: Run, factor: float, other: Run, name: str = "") -> Target:
    def rule(ours: Measurement, theirs: Measurement) -> Verdict:
        return Verdict(f"{ours.seconds / theirs.seconds:.2f}x", ours.seconds <= factor * theirs.seconds)

    return Target(f"at most {factor:g}x the time of {name or other.contender}", (run, other), rule)


def at_most(goal: str, limit: float, form: str, figure: Callable[..., float], *runs: Run) -> Target:
    """A figure worked out from the runs' measurements stays within a limit. `form` prints both."""

    def rule(*rows: Measurement) -> Verdict:
        return Verdict(form.format(figure(*rows)), figure(*rows) <= limit)

    return Target(f"{goal} at most {form.format(limit)}", runs, rule)


def holds(goal: str, run: Run, test: Callable[[Measurement], bool | None]) -> Target:
    def rule(row: Measurement) -> Verdict:
        return Verdict({True: "yes", False: "no", None: "ended too soon to tell"}[test(row)], bool(test(row)))

    return Target(goal, (run,), rule)
