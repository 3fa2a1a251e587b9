"""Whether Spark can start here, for `mloop doctor`."""

import os
import re
import shutil
import subprocess
import sys

from mloop.base.errors import Refused
from mloop.engines.spark.application import require_extra


def readiness() -> str:
    """Describe Spark and its Java, or refuse with what is missing. Nothing is started."""
    require_extra()
    from pyspark.version import __version__

    needed = 8 if __version__.startswith("3.") else 17
    advice = "on Debian or Ubuntu, apt install openjdk-17-jre-headless or openjdk-21-jre-headless"
    home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which(f"{home}/bin/java" if home else "java")):
        where = f"JAVA_HOME ({home}) holds no bin/java" if home else "`java` is not on PATH"
        raise Refused(f"Spark needs Java, and {where}: {advice}")
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    if not (version := re.search(r'version "(?:1\.)?(\d+)', said)):
        raise Refused(f"{java} does not run: {said.strip()}")
    if int(version[1]) < needed:
        raise Refused(
            f"Spark {__version__} needs Java {needed} or later, and {java} is Java {version[1]}: {advice}"
        )
    return (
        f"PySpark {__version__} with Java {version[1]}\n"
        f"Each node needs Python {sys.version_info.major}.{sys.version_info.minor}"
    )
