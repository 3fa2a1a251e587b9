"""The Java that runs the cluster, and the Maven that fetches it."""

import os
import re
import shutil
import sys
from pathlib import Path

from mloop.base.errors import Refused

# Hadoop 3.5 needs 17, and 3.4 needs the security manager's `Subject.getSubject`, which 23 turned off.
_VERSIONS = range(17, 23)
_ADVICE = "on Debian or Ubuntu, apt install openjdk-17-jre-headless or openjdk-21-jre-headless"


def java_home() -> Path:
    if sys.platform != "linux":
        raise Refused("`mloop cluster` runs only on Linux")
    named = os.environ.get("JAVA_HOME")
    if named and not Path(named, "bin/java").exists():
        raise Refused(f"JAVA_HOME is {named}, which holds no bin/java")
    java = Path(named, "bin/java") if named else shutil.which("java")
    if not java:
        raise Refused(f"Hadoop needs Java, and `java` is not on PATH: {_ADVICE}")
    home = Path(java).resolve().parent.parent
    # Java 8 keeps this file a level higher, and a wrapper script has none.
    for release in filter(Path.is_file, (home / "release", home.parent / "release")):
        version = re.search(r'^JAVA_VERSION="(?:1\.)?(\d+)', release.read_text(), re.MULTILINE)
        if version and int(version[1]) not in _VERSIONS:
            raise Refused(
                f"Hadoop needs Java {_VERSIONS[0]} to {_VERSIONS[-1]}, and {home} is Java {version[1]}. "
                f"Set JAVA_HOME to another: {_ADVICE}"
            )
    return home


def maven() -> str:
    if found := shutil.which("mvn"):
        return found
    raise Refused(
        "fetching Hadoop needs Maven, and `mvn` is not on PATH: on Debian or Ubuntu, apt install maven"
    )


def readiness() -> str:
    return f"`mloop cluster up` can use Java in {java_home()} and {maven()}"
