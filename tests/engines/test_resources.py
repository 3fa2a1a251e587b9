"""The default workers and memory on a machine of 16 cores, under limits laid out as the kernel shows them."""

import os

import pytest

from mloop.base import resources
from mloop.base.options import Options
from mloop.engines.local.engine import LocalEngine

MB = 1 << 20
MOUNTS = """\
20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
21 20 0:21 {root} {folder}/v\\0402 rw,nosuid shared:2 - cgroup2 cgroup2 rw
22 20 0:22 {root} {folder}/cpuset rw - cgroup cgroup rw,cpuset
23 20 0:23 {root} {folder}/cpu rw - cgroup cgroup rw,cpu,cpuacct
24 20 0:24 {root} {folder}/memory rw - cgroup cgroup rw,memory
"""


@pytest.fixture
def limit(write, tmp_path, monkeypatch):
    def limit(files, root="/"):
        write("proc/mountinfo", MOUNTS.format(root=root, folder=tmp_path))
        write("proc/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/job/step\n1:memory:/job/step\n0::/job/step\n")
        for name, value in files.items():
            write(name, f"{value}\n")

    monkeypatch.setattr(resources, "_PROC", tmp_path / "proc")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 16 << 20, "SC_PAGE_SIZE": 4096}.get)
    for name in ("cores", "memory"):
        monkeypatch.setattr(resources, name, getattr(resources, name).__wrapped__)
    return limit


@pytest.mark.parametrize(
    ("root", "files", "cores", "megabytes"),
    [
        ("/", {"v 2/job/cpu.max": "max 100000", "v 2/job/memory.max": "max"}, 16, 65536),
        ("/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 16, 65536),
        ("/", {"v 2/job/step/cpu.max": "250000 100000", "v 2/job/memory.high": 900 * MB}, 3, 900),
        ("/", {"v 2/job/memory.max": 700 * MB, "v 2/job/step/memory.max": 900 * MB}, 16, 700),
        ("/", {"v 2/other/memory.max": MB, "memory/job/memory.limit_in_bytes": 800 * MB}, 16, 800),
        ("/job/step", {"cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000}, 1, 65536),
        ("/job/step", {"memory/memory.limit_in_bytes": 600 * MB}, 16, 600),
    ],
)
def test_the_least_limit_of_a_group_and_those_above_it(limit, root, files, cores, megabytes):
    limit(files, root)
    assert (resources.cores(), resources.memory()) == (cores, megabytes * MB)


@pytest.mark.parametrize(
    ("megabytes", "given", "workers", "memory"),
    [
        (65536, {}, 16, 512),
        (8192, {}, 16, 250),
        (1024, {}, 5, 34),
        (100, {}, 1, 32),
        (1024, {"workers": 2}, 2, 213),
        (1024, {"memory": "512M"}, 1, 512),
        (8192, {"memory": "2G"}, 2, 2048),
        (1024, {"workers": 9, "memory": "2G"}, 9, 2048),
    ],
)
def test_defaults_fit_and_choices_stand(limit, megabytes, given, workers, memory):
    limit({"v 2/job/memory.max": megabytes * MB})
    engine = LocalEngine(Options().updated(given))
    assert (engine.slots, engine.options.memory) == (workers, memory * MB)
