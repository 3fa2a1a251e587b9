"""Chooses the layers of one job."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import mloop
from mloop.core.shipping import Payload
from mloop.engines.hadoop.shipping.layers import Layer, files_layer
from mloop.engines.hadoop.shipping.packages import Platform, package_layers
from mloop.imports import Imports, package_files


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
    payloads: Sequence[Payload], stage_files: Iterable[str], files: Iterable[str], nodes: Platform
) -> list[Layer]:
    """What changes at different times goes into different layers, so that an edit sends little."""
    imports = Imports(
        (name for payload in payloads for name in payload.modules),
        (code for payload in payloads for code in payload.codes),
    )
    contents = {
        "mloop": package_files(Path(mloop.__file__).parent, "mloop"),
        "code": imports.files | _numba_caches(imports.files),
        "stages": _by_base_name(stage_files),
        "files": _by_base_name(files),
    }
    own = [files_layer(role, content) for role, content in contents.items() if content]
    return package_layers(imports.installed, nodes) + own
