"""A program's `__main__`: puts its layers on the import path and starts the worker. Standard library only.

YARN has unpacked the layers of a job that MLoop submitted. A program from `mloop build` holds its own.
"""

import os
import sys

_IMPORTED = ("code", "mloop", "runtime", "compiler", "packages")


def _unpack(program: str, name: str) -> str:
    """Unpack a layer once per node and job, into the job's folder, which YARN removes afterwards."""
    import fcntl
    import shutil
    import zipfile

    folder = os.path.join(os.environ.get("LOCAL_DIRS", os.getcwd()).split(",")[0], f"mloop-{name}")
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.isdir(folder):
            partial = f"{folder}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            os.mkdir(partial, 0o700)
            with zipfile.ZipFile(program) as whole, zipfile.ZipFile(whole.open(name)) as layer:
                for entry in layer.infolist():
                    os.chmod(layer.extract(entry, partial), 0o500)  # The mode that YARN gives.
            os.rename(partial, folder)
    return folder


def _writable(code: str) -> str:
    """Numba reads its cache only from a folder that it could write to, and YARN's are read-only."""
    tree = list(os.walk(code))
    if not any(name.endswith(".nbi") for _, _, names in tree for name in names):
        return code
    mirror = os.path.abspath(f"mloop-code-{os.getpid()}")
    for folder, _, names in tree:
        here = os.path.join(mirror, os.path.relpath(folder, code))
        os.makedirs(here, exist_ok=True)
        for name in names:
            os.symlink(os.path.join(folder, name), os.path.join(here, name))
    return mirror


def main() -> None:
    program = os.path.abspath(sys.path.pop(0))
    read = __loader__.get_data  # type: ignore[name-defined]
    layers = {}
    for line in read("layers").decode().splitlines():
        role, _, name = line.partition(" ")
        layers[role] = _unpack(program, name) if name else os.path.abspath(f"mloop-{role}")
    job = read("job")
    if "code" in layers:
        layers["code"] = _writable(layers["code"])
    # After the standard library, and before whatever the node has installed.
    shipped = [layers[role] for role in _IMPORTED if role in layers]
    first = next((at for at, path in enumerate(sys.path) if path.endswith("-packages")), len(sys.path))
    sys.path[first:first] = shipped
    os.environ["PYTHONPATH"] = os.pathsep.join(shipped)

    from mloop.engines.hadoop import worker

    worker.main(job, layers)


if __name__ == "__main__":
    main()
