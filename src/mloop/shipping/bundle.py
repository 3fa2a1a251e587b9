"""Packing a job for machines that have only Python: MLoop, packages, modules and files, as layers."""

import glob
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from mloop.shipping.imports import Imports, package_files
from mloop.shipping.layers import Layer, files_layer
from mloop.shipping.packages import Platform, package_layers
from mloop.shipping.pickling import Needs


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


def layers_for(
    needs: Needs, stage_files: Iterable[str], files: Iterable[str], nodes: Platform, extra: str
) -> list[Layer]:
    """What changes at different times goes into different layers, so that an edit sends little.

    `extra` names the extra of MLoop's whose packages the engine's workers use.
    """
    imports = Imports(needs.modules, needs.codes)
    contents = {
        "mloop": package_files(Path(__file__).parents[1], "mloop"),
        "code": imports.files | _numba_caches(imports.files),
        "stages": _by_base_name(stage_files),
        "files": _by_base_name(files),
    }
    own = [files_layer(role, content) for role, content in contents.items() if content]
    return package_layers(imports.installed, nodes, extra) + own
