"""A .sml or .mlb file as a `Job`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mloop.api.job import Job
from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.engines.registry import capabilities
from mloop.languages.sml.build import Program, build
from mloop.languages.sml.definitions import SWITCHED


@dataclass(frozen=True)
class _Compiled:
    """Stands for a function of the program. As None it would mean the identity in any other job."""

    source: str

    def __repr__(self) -> str:
        return f"a part of {self.source}, which runs only as a whole job. Give its result to the next job"


def _given(part: Any) -> Any:
    return None if isinstance(part, _Compiled) else part


@dataclass(frozen=True, kw_only=True)
class SmlJob(Job):
    """Gets its stages when it is run, since its flags may depend on parameters."""

    program: Program

    def completed(
        self, options: Options, params: Mapping[str, Any], files: Sequence[str], warn: Callable[[str], None]
    ) -> Job:
        # Imported late, so that workers start meanwhile.
        from mloop.languages.sml.conversation import Executable
        from mloop.languages.sml.reader import SmlReader
        from mloop.languages.sml.stages import SmlMapper, SmlPartitioner, SmlReducer, TextualIdentity

        program = self.program
        if options.sml_compiler not in (None, program.compiler):
            program = build(program.source, options.sml_compiler)
        for warning in program.warnings:
            warn(warning)
        if not program.static and not capabilities(options.engine).one_machine:
            warn(
                f"{program.source} could not be linked statically, so the nodes need this machine's "
                "libraries. Installing the static C library and GMP here would remove that need"
            )
        executable, defined = Executable.of(program), program.defined
        flags = executable.rehearse(params, files)
        for flag, name in SWITCHED.items():
            if flag in flags and name not in defined:
                raise Refused(f"{program.source} sets {flag} to true, but does not define {name}")

        total_order = self.total_order or "totalOrder" in flags
        reduces = "mloop_reduce" in defined
        shuffles = options.reducers != 0 and bool(
            reduces or _given(self.reducer) or options.reducers or total_order
        )
        if "useCombiner" in flags and not shuffles and options.reducers != 0:
            raise Refused(f"{program.source} sets useCombiner to true, but does not define mloop_reduce")
        # mloop_write runs in the process of the last stage. Without mloop_reduce, that passes pairs on.
        writes = "useWriter" in flags
        mapper = SmlMapper(executable, writes=writes and not shuffles, sets_up="setUpReader" in defined)
        reducer = SmlReducer(executable, writes=writes) if reduces or writes else TextualIdentity()
        return Job(
            _given(self.mapper) or mapper,
            _given(self.reducer) or (reducer if shuffles else None),
            combiner=self.combiner
            or (SmlReducer(executable, combines=True) if "useCombiner" in flags else None),
            partitioner=self.partitioner
            or (SmlPartitioner(executable) if "mloop_partition" in defined else None),
            reducers=self.reducers,
            sort_values=self.sort_values or "sortValues" in flags,
            total_order=total_order,
            reader=self.reader or (SmlReader(executable) if "useReader" in flags else None),
            writer=self.writer,
            outputs={**dict(flag.split("=", 1) for flag in sorted(flags) if "=" in flag), **self.outputs},
            name=self.name,
        )


def load_job(path: str, compiler: str | None) -> Job:
    """Compile a job, unless it is cached. Raises `Refused` if it does not compile."""
    part: Any = _Compiled(path)
    return SmlJob(part, part, name=os.path.splitext(os.path.basename(path))[0], program=build(path, compiler))
