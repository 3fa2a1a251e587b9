"""What Spark would work out at each start, kept in the user's cache: Java's classes and Python's bytecode."""

import os
import shutil
import subprocess
import time
import zipfile
from contextlib import suppress
from pathlib import Path

from mloop.base.folders import cache_folder
from mloop.shipping.files import appearing_whole
from mloop.shipping.layers import KEEP_SECONDS, bytecode, digest


def _kept(name: str, *sources: Path) -> Path:
    """Return the place for what is made from these files, and clear what no run has used for long."""
    key = digest(*(f"{source} {source.stat().st_mtime_ns}" for source in sources))
    folder = cache_folder("spark") / key
    folder.mkdir(exist_ok=True)
    os.utime(folder)
    for other in folder.parent.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - other.stat().st_mtime > KEEP_SECONDS:
                shutil.rmtree(other)
    return folder / name


class ClassArchive:
    """The first run lists the classes that it loads, and later JVMs map them from one file."""

    def __init__(self, spark_home: str, scratch: str, kind: str) -> None:
        """Runs of one `kind` load much the same classes."""
        home = os.environ.get("JAVA_HOME")
        self.class_path = ""
        self.jars = Path(spark_home, "jars")
        self._java = Path(shutil.which(f"{home}/bin/java" if home else "java") or "").resolve()
        self._archive = _kept(f"{kind}.jsa", self._java, self.jars)
        self._listing = Path(scratch, "classes")
        self._partial = self._archive.with_suffix(f".{os.urandom(8).hex()}")
        self._dump: subprocess.Popen[bytes] | None = None
        # A JVM ignores an archive that does not fit it, and its warning would go among the results.
        self.use = (
            f'-Xshare:auto -Xlog:disable "-XX:SharedArchiveFile={self._archive}"' * self._archive.exists()
        )

    @property
    def driver_flags(self) -> str:
        if self._archive.with_suffix(".classes").exists():
            return self.use
        return f'"-XX:DumpLoadedClassList={self._listing}"'

    def fit(self, class_path: str) -> None:
        """Note Spark's part of the driver's class path. The archive serves JVMs whose own starts so."""
        self.class_path = ":".join(jar for jar in class_path.split(":") if Path(jar).parent == self.jars)

    def write(self) -> None:
        """Start making the archive, once, if this run lists its classes. Call it when a job has run."""
        with suppress(FileNotFoundError, FileExistsError):
            whole_lines = self._listing.read_bytes().rpartition(b"\n")[0]
            with open(listing := self._listing.with_suffix(".so-far"), "xb") as file:
                file.write(whole_lines + b"\n")
            flags = f"-XX:SharedClassListFile={listing}", f"-XX:SharedArchiveFile={self._partial}"
            quiet = subprocess.DEVNULL
            self._dump = subprocess.Popen(
                ["nice", self._java, "-Xshare:dump", *flags, "-cp", self.class_path],
                stdin=quiet,
                stdout=quiet,
                stderr=quiet,
                cwd=listing.parent,
            )

    def wait(self) -> None:
        """Put the archive in its place when it is whole. If Java cannot make one, no later run tries."""
        if not self._dump:
            return
        with suppress(KeyboardInterrupt):
            if (status := self._dump.wait()) == 0:
                self._partial.replace(self._archive)
            if 0 <= status < 128:  # Java turns a signal into a status above that.
                self._archive.with_suffix(".classes").touch()
        self._dump.kill()
        self._dump.wait()
        self._partial.unlink(missing_ok=True)


def python_archives(spark_home: str) -> str:
    """Return the URLs of PySpark's zip files, with the bytecode that each executor would else compile."""
    archives = []
    for source in sorted(Path(spark_home, "python/lib").glob("py*.zip")):
        archives.append(kept := _kept(source.name, source))
        if not kept.exists():
            with appearing_whole(kept) as partial:
                shutil.copyfile(source, partial)
                with zipfile.ZipFile(partial, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                    for name in archive.namelist():
                        if _is_imported(name) and (code := bytecode(archive.read(name), name)):
                            archive.writestr(f"{name}c", code)
    return ",".join(map(Path.as_uri, archives))


def _is_imported(name: str) -> bool:
    """Leave out the large parts that a worker never imports."""
    return name.endswith(".py") and not any(
        part in name for part in ("/tests/", "/connect/", "pyspark/pandas/", "pyspark/ml")
    )
