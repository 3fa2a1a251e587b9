"""Tests that need more than Python are skipped where it is missing, except in CI, where they fail."""

import functools
import os
import shutil
import subprocess

import pytest

from bench.data import DICTIONARY

PROGRAMS = {
    "hadoop": ["java", "mvn"],
    "sml": ["mlton", "polyc"],
    "mpi": ["mpiexec.openmpi", "mpiexec.mpich", "mpiexec.mpich5"],
    "slurm": ["sbatch", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "mpiexec.openmpi", "ip", "nsenter"],
    "bindfs": ["bindfs"],
    "browser": ["chromium"],
    "unshare": ["unshare"],
    "spark": ["java"],
    "root": [],
    "hosts": ["ip", "unshare", "nsenter"],
    "kerberos": ["krb5kdc", "kadmin.local", "kinit"],
    "dictionary": [],
}


@functools.cache
def missing(marker):
    absent = [program for program in PROGRAMS[marker] if not shutil.which(program)]
    if marker == "unshare" and not absent and subprocess.run(["unshare", "-rm", "true"]).returncode:
        return ["permission to make namespaces"]
    if marker in ("root", "hosts", "slurm", "bindfs") and os.geteuid():
        return ["root"]
    if marker == "dictionary" and not DICTIONARY.exists():
        return ["Debian's dict-gcide"]
    return absent


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # One process runs all the tests that share the cluster, while another runs the rest.
        group = "hadoop" if item.get_closest_marker("hadoop") else item.nodeid.partition("::")[0]
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(group))
        for marker in PROGRAMS:
            if item.get_closest_marker(marker) and missing(marker):
                item.add_marker(pytest.mark.skip(reason=f"needs {' and '.join(missing(marker))}"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI skips nothing: {report.longrepr}"
    return report
