"""The steps of an mrjob job."""

from collections.abc import Iterable, Iterator
from typing import Any

from mloop.base.errors import JobFailed

ROLES = ("mapper", "combiner", "reducer")
_SUFFIXES = ("", "_init", "_final", "_cmd", "_pre_filter")
PARTS = (*(role + suffix for role in ROLES for suffix in _SUFFIXES), "mapper_raw")

# What a JarStep's arguments may hold.
INPUT, OUTPUT, GENERIC_ARGS = "<input>", "<output>", "<generic args>"


def _pass_record(key: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    yield key, value


def _pass_group(key: Any, values: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    return ((key, value) for value in values)


class StepFailedException(JobFailed):
    """What `runner.run()` raises when a step fails. `step_num` counts from 0."""

    def __init__(self, reason: str = "", step_num: int = 0, num_steps: int = 1) -> None:
        super().__init__(f"step {step_num + 1} of {num_steps}: {reason}")
        self.reason, self.step_num, self.num_steps = reason, step_num, num_steps


class MRStep:
    """One MapReduce round. Its arguments are `jobconf` and the names of a job's methods, such as `mapper`."""

    def __init__(self, **parts: Any) -> None:
        for name in parts:
            if name not in (*PARTS, "jobconf"):
                raise TypeError(f"MRStep has no argument {name!r}")
        if not parts.keys() & PARTS:
            raise ValueError("an MRStep needs a mapper, a combiner or a reducer")
        self._parts = {name: part for name, part in parts.items() if part}
        clashes = [(f"{role}_cmd", name) for role in ROLES for name in PARTS if name.startswith(role)]
        for one, other in [*clashes, ("mapper_raw", "mapper"), ("mapper_raw", "mapper_pre_filter")]:
            if one != other and one in self._parts and other in self._parts:
                raise ValueError(f"an MRStep cannot have both {one} and {other}")

    def has(self, role: str) -> bool:
        """Say whether anything was given for the mapper, the combiner or the reducer."""
        return any(name.startswith(role) for name in self._parts)

    def roles(self, number: int) -> list[str]:
        """Return what runs in this step, if it has this number. A mapper may be the implied identity."""
        implied = not number or self.has("combiner")
        return [role for role in ROLES if self.has(role) or (role == "mapper" and implied)]

    def __getitem__(self, name: str) -> Any:
        if name not in self._parts and name in ROLES:
            return _pass_record if name == "mapper" else _pass_group if self.has(name) else None
        return self._parts.get(name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MRStep) and self._parts == other._parts

    def __repr__(self) -> str:
        return f"MRStep({', '.join(f'{name}={part!r}' for name, part in self._parts.items())})"


class _ForeignStep:
    """A step that can be named, so that a job's file loads, and that is refused when the job runs."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass


class JarStep(_ForeignStep):
    pass


class SparkStep(_ForeignStep):
    pass


class SparkJarStep(_ForeignStep):
    pass


class SparkScriptStep(_ForeignStep):
    pass
