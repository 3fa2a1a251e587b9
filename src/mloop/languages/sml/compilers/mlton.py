"""Building a job, or a project's .mlb file, with MLton."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from mloop.base.errors import Refused
from mloop.languages.sml import definitions, source
from mloop.languages.sml.compilers import base
from mloop.languages.sml.compilers.base import Report

_OPTIONS = ("-default-type", "int64", "-default-ann", "allowExtendedTextConsts true")
# Most of what a job allocates dies with its record. Collecting that alone takes no fresh memory.
_RUNTIME = ("-runtime", "copy-generational-ratio 100")
_IMPORTS = "$(SML_LIB)/basis/basis.mlb $(MLOOP)/mloop.mlb"
# A lone file also sees MLton's extensions, as it does under a plain `mlton job.sml`.
_LONE_FILE = f"local {_IMPORTS} $(SML_LIB)/basis/mlton.mlb $(SML_LIB)/basis/unsafe.mlb in job.sml end"

_MESSAGE = re.compile(r"^(Error|Warning): (.+) (\d+)\.\d+(?:-\d+\.\d+)?\.\n((?: .*\n?)*)", re.MULTILINE)
_VALUE = re.compile(r"^val (\w+):\s+(.+?)\s+\(\* @ ([^\n]+) (\d+)\.\d+\S* \*\)$", re.MULTILINE | re.DOTALL)
_BINDING_PLACE = re.compile(r"^.* at: .*binding/.*\n?", re.MULTILINE)


def _is_project(path: str) -> bool:
    return path.endswith(".mlb")


def _project(path: str) -> str:
    """Return the ML Basis text that imports the user's code."""
    if not _is_project(path):
        return _LONE_FILE
    escaped = "".join(f"\\{byte:03}" for byte in os.fsencode(os.path.abspath(path)))
    return f'"{escaped}"'


@dataclass
class MLton:
    command: str
    name = "MLton"
    option = "mlton"

    def _run(self, folder: Path, *arguments: str) -> tuple[bool, str]:
        finished = base.run(
            [self.command, *_OPTIONS, "-mlb-path-var", f"MLOOP {folder}/binding", *arguments], folder
        )
        return finished.returncode == 0, finished.stdout

    def sources(self, path: str) -> dict[str, bytes]:
        files = {path: base.read(path)}
        if _is_project(path):
            with base.workshop() as folder:
                (folder / "job.mlb").write_text(_project(path))
                listed, output = self._run(folder, "-stop", "f", "job.mlb")
            # A project that cannot be listed cannot be compiled either, and that gives the better message.
            for file in output.splitlines() if listed else []:
                is_library = "/lib/mlton/" in file or file.startswith(str(folder))
                if os.path.isabs(file) and not is_library:
                    files[file] = base.read(file)
        return files

    def compile(self, path: str, sources: dict[str, bytes], names: list[str], folder: Path) -> Report:
        (folder / "job.sml").write_text(source.decode(sources[path]), "latin-1")
        (folder / "glue.sml").write_text(definitions.glue(names))
        (folder / "job.mlb").write_text(_project(path))
        (folder / "all.mlb").write_text("job.mlb local $(MLOOP)/mloop.mlb in glue.sml end")

        def place(file: str, line: str) -> str:
            return base.place(path, sources[path], line) if file == "job.sml" else f"{file}:{line}"

        report = Report()
        build = ("-show-basis", "basis", "-output", "program", "-link-opt", "-s", *_RUNTIME, "all.mlb")
        built, output = self._run(folder, "-link-opt", "-static", *build)
        if not built and not re.search("^Error: ", output, re.MULTILINE):
            report.static = False
            built, output = self._run(folder, *build)
        for kind, file, line, text in _MESSAGE.findall(output):
            if file != "glue.sml":
                text = _BINDING_PLACE.sub("", text).replace("job.sml ", f"{path} ").strip()
                (report.errors if kind == "Error" else report.warnings).append(f"{place(file, line)}: {text}")
            elif kind == "Error":
                report.rejected.update(names[int(line) - 1 : int(line)])
        if report.errors:
            if _is_project(path) and re.search(r"Undefined structure: (Map|Reduce)Context", output):
                report.errors.append(f"{path}: a project must import MLoop's API with $(MLOOP)/mloop.mlb")
            return report
        if report.rejected:
            built, output = self._run(folder, "-show-basis", "basis", "-stop", "tc", "job.mlb")
        if not built:
            raise Refused(f"MLton could not build {path}:\n{output.rstrip()}")
        for entry in re.split(r"\n(?=\S)", (folder / "basis").read_text(errors="replace")):
            if (value := _VALUE.match(entry)) and value[1] in names:
                type_ = " ".join(value[2].replace("?.", "").replace("int64", "int").split())
                report.defined[value[1]] = definitions.Definition(place(value[3], value[4]), type_)
        return report
