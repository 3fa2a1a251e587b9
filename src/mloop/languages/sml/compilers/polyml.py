"""Building a job with Poly/ML. binding/build-polyml.sml does the compiling."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from mloop.base.errors import Refused
from mloop.languages.sml import definitions, source
from mloop.languages.sml.compilers import base
from mloop.languages.sml.compilers.base import Report


@dataclass
class PolyML:
    command: str
    name = "Poly/ML"
    option = "polyml"

    def sources(self, path: str) -> dict[str, bytes]:
        if path.endswith(".mlb"):
            raise Refused(f"{path}: only MLton builds .mlb projects. Poly/ML takes a single .sml file")
        return {path: base.read(path)}

    def compile(self, path: str, sources: dict[str, bytes], names: list[str], folder: Path) -> Report:
        (folder / "job.sml").write_text(source.as_one_unit(source.decode(sources[path])), "latin-1")
        (folder / "glue.sml").write_text(definitions.glue(names))
        finished = base.run([self.command, "-q", "--error-exit", "--use", "binding/build-polyml.sml"], folder)
        if finished.returncode:
            raise Refused(f"Poly/ML could not build {path}:\n{finished.stdout.rstrip()}")

        report = Report()
        fields = iter((folder / "report").read_text(errors="replace").split("\0")[:-1])
        for kind, line, glue_line, text in zip(fields, fields, fields, fields, strict=True):
            if kind == "definition":
                definition = definitions.Definition(f"{path}:{line}", " ".join(text.split()))
                report.defined.setdefault(names[int(glue_line) - 1], definition)
            elif kind == "rejected":
                report.rejected.update(names[int(line) - 1 : int(line)])
            else:
                message = f"{base.place(path, sources[path], line)}: {text.strip()}"
                (report.errors if kind == "error" else report.warnings).append(message)
        if not report.errors and not report.rejected:
            report.static = self._link(path, folder)
        return report

    def _link(self, path: str, folder: Path) -> bool:
        """Link the program, and say whether that was static, so that it runs without Poly/ML."""
        polyc = shutil.which("polyc", path=Path(self.command).parent) or "polyc"
        # polyc links only dynamically, but its script lists the libraries that this Poly/ML needs.
        listed = " ".join(re.findall(r"^LIBS=.*", base.read(polyc).decode(errors="replace"), re.MULTILINE))
        libraries = [flag for flag in re.findall(r"-l[\w+]+", listed) if flag != "-lgcc_s"]
        prefix = Path(self.command).resolve().parents[1]
        static = ["c++", "-static", "-s", "-pthread", "job.o", "-o", "program", f"-L{prefix / 'lib'}"]
        if (
            shutil.which("c++")
            and not base.run([*static, "-lpolymain", "-lpolyml", *libraries], folder).returncode
        ):
            return True
        finished = base.run([polyc, "-o", "program", "job.o"], folder)
        if finished.returncode:
            raise Refused(
                f"Poly/ML could not link {path}. It needs g++ and its own libraries "
                f"(libpolyml-dev on Debian):\n{finished.stdout.rstrip()}"
            )
        return False
