"""The Java that runs the cluster."""

import os
import shutil
from pathlib import Path

from mloop.errors import Refused


def java_home() -> Path:
    named = os.environ.get("JAVA_HOME")
    if named and not Path(named, "bin/java").exists():
        raise Refused(f"JAVA_HOME is {named}, which holds no bin/java")
    java = Path(named, "bin/java") if named else shutil.which("java")
    if not java:
        raise Refused(
            "Hadoop needs Java 17, and `java` is not on PATH (Debian: apt install default-jre-headless)"
        )
    return Path(java).resolve().parent.parent
