"""Packing a job for machines that have only Python: MLoop, packages, modules and files, as layers."""

import functools
import glob
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from mloop.core.plan import Plan
from mloop.shipping import environments, variables
from mloop.shipping.imports import Imports, package_files
from mloop.shipping.layers import Layer, array_layer, files_layer
from mloop.shipping.packages import Platform, package_layers
from mloop.shipping.payload import Payload
from mloop.shipping.pickling import Needs

_COMPILED_INPUT = 32 << 20


def _by_base_name(paths: Iterable[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in map(Path, paths):
        walk = os.walk(path, followlinks=True)
        found = [path, *(Path(folder, name) for folder, _, names in walk for name in names)]
        files |= {str(file.relative_to(path.parent)): file for file in found if file.is_file()}
    return files


def _numba_caches(modules: Mapping[str, Path]) -> dict[str, Path]:
    """Return what Numba has compiled for these modules, so that no task compiles it again."""
    return {
        str(Path(name).parent / "__pycache__" / cache.name): cache
        for name, path in modules.items()
        if path.suffix == ".py"
        for cache in path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*.nb[ic]")
    }


@functools.cache
def _mloop() -> Layer:
    return files_layer("mloop", package_files(Path(__file__).parents[1], "mloop"))


def compiles(plan: Plan, input_bytes: int) -> bool:
    """Say whether a job is worth sending the compiler's library for, which is larger than all the rest."""
    return plan.compiles and input_bytes >= _COMPILED_INPUT


def for_nodes(payload: Payload, needs: Needs) -> Payload:
    """Return the payload with only the variables that the job names, for workers that have their own."""
    environment = payload.environment
    imports = Imports(needs.modules, needs.codes)
    read = variables.named(imports.codes, (), environment)
    read |= variables.of_packages(imports.installed, environment)
    sent = {name: environment[name] for name in {"TZ", *payload.given, *payload.read, *read} & {*environment}}
    return payload._replace(environment=sent, path=(), withheld=variables.withheld(environment, sent))


def layers_for(
    needs: Needs,
    stage_files: Iterable[str],
    files: Iterable[str],
    nodes: Platform,
    extra: str,
    *,
    arrays: Iterable[str] = (),
    compiler: bool = False,
    environment: str | None = None,
) -> list[Layer]:
    """What changes at different times goes into different layers, so that an edit sends little.

    `extra` names the extra of MLoop's whose packages the engine's workers use. `arrays` are the payload's,
    and `environment` is the archive of `--node-environment`.
    """
    imports = Imports(needs.modules, needs.codes)
    contents = {
        "code": imports.files | _numba_caches(imports.files),
        "stages": _by_base_name(stage_files),
        "files": _by_base_name(files),
    }
    own = [_mloop(), *(files_layer(role, content) for role, content in contents.items() if content)]
    own += map(array_layer, dict.fromkeys(arrays))
    present: frozenset[str] = frozenset()
    if environment:
        layer, present = environments.packed(environment)
        own.append(layer)
    return package_layers(imports.installed, nodes, extra, compiler, present) + own
