"""Times a Python script or `-m mloop ...` in a Spark session that has already run it on a small input.

Usage: warm_session.py SMALL_INPUT INPUT OUTPUT COMMAND... The time goes into the file `seconds`.
"""

import runpy
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

from mloop.cli import main

small, source, output, *command = sys.argv[1:]


def run(words):
    if words[0] == "-m":
        assert main(words[2:]) == 0
    else:
        sys.argv[:] = words
        runpy.run_path(words[0], run_name="__main__")


SparkSession.builder.getOrCreate()
run([f"{output}-warm" if word == output else word.replace(source, small) for word in command])
started = time.perf_counter()
run(command)
Path("seconds").write_text(str(time.perf_counter() - started))
