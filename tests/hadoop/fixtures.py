"""Fixtures that start Hadoop's daemons.

MLOOP_TEST_CLUSTER names the folder of a running cluster to use in place of the shared one.
"""

import contextlib
import os
import shutil
import tempfile
import uuid

import pytest

from mloop import fs
from mloop.tools.cluster.daemons import Cluster
from tests.support import Mloop


@contextlib.contextmanager
def running_cluster(nodes=1, version=None, warm=True, insecure=False):
    # Not under pytest's folders, whose names may hold characters that the daemons cannot take.
    cluster = Cluster(tempfile.mkdtemp(prefix="mloop-cluster-"))
    try:
        cluster.up(nodes, version, warm=warm, insecure=insecure)
        yield cluster
    finally:
        with contextlib.suppress(Exception):
            cluster.down()
        shutil.rmtree(cluster.folder, ignore_errors=True)


@contextlib.contextmanager
def pointed_at(cluster):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in cluster.environment().items():
            patch.setenv(name, value)
        yield cluster


@pytest.fixture(scope="session")
def shared_cluster():
    if folder := os.environ.get("MLOOP_TEST_CLUSTER"):
        yield Cluster(folder)
    else:
        with running_cluster() as cluster:
            yield cluster


@pytest.fixture(scope="session")
def on_hadoop(shared_cluster):
    return Mloop(options=("--engine", "hadoop"), env=shared_cluster.environment())


@pytest.fixture
def cluster(shared_cluster):
    """A cluster of one node, with this process and its children pointed at it."""
    with pointed_at(shared_cluster):
        yield shared_cluster


@pytest.fixture
def hdfs(cluster):
    """The URL of a new, empty directory on the cluster."""
    folder = f"hdfs:///tests/{uuid.uuid4().hex}"
    fs.mkdir(folder)
    yield folder
    fs.remove(folder, recursive=True)
