"""What the system allows a process: its resource limits, its priority and its cores.

A worker inherits these from the fork server, which started before the program could change its own.
"""

import os
import resource
from contextlib import suppress
from typing import NamedTuple

_KINDS = sorted({getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")})


class Allowance(NamedTuple):
    limits: dict[int, tuple[int, int]]
    niceness: int
    cores: set[int] | None

    @classmethod
    def current(cls) -> "Allowance":
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        limits = {kind: resource.getrlimit(kind) for kind in _KINDS}
        return cls(limits, os.getpriority(os.PRIO_PROCESS, 0), cores)

    def adopt(self) -> None:
        """A hard limit or a priority that a task has given up stays so, since only root can take it back."""
        own = self.current()
        for kind, limit in self.limits.items():
            if limit != own.limits[kind]:
                with suppress(ValueError):
                    resource.setrlimit(kind, limit)
        if self.niceness != own.niceness:
            with suppress(PermissionError):
                os.setpriority(os.PRIO_PROCESS, 0, self.niceness)
        if self.cores and self.cores != own.cores:
            os.sched_setaffinity(0, self.cores)
