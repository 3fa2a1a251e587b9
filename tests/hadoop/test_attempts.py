"""Speculative attempts, the compressed shuffle and containers that outgrow their memory."""

import pytest

import mloop
from mloop.base.options import Options
from mloop.core.history import JobHistory
from mloop.core.report import TaskReport
from mloop.engines import notices
from mloop.engines.hadoop.engine import HadoopEngine
from mloop.engines.hadoop.messages import AttemptId, Ended
from mloop.engines.hadoop.monitor import Monitor
from mloop.tools.cluster import settings
from tests.hadoop.fixtures import pointed_at, running_cluster
from tests.support import parts


@pytest.mark.parametrize("reduced", [0, 1])
def test_of_two_finished_attempts_the_one_that_was_reduced_counts(tmp_path, reduced):
    def succeed(is_map, task, number, order, consumed=()):
        report = TaskReport({"task": task, "attempt": number}, {})
        ended = Ended(AttemptId(is_map, task, number), task, order, "node", 0, 1, report, consumed)
        notices.post(str(tmp_path), ended)

    succeed(True, 0, 0, b"later")
    succeed(True, 0, 1, b"later")
    succeed(True, 1, 0, b"earlier")
    for number in (0, 1):
        succeed(False, 0, number, b"", [AttemptId(True, 0, reduced), AttemptId(True, 1, 0)])
    history = JobHistory("job", "hadoop", print)
    monitor = Monitor(history, Options(), str(tmp_path))
    monitor.poll()
    monitor.settle()
    assert [report.counters for report in history.map_reports] == [
        {"task": 1, "attempt": 0},
        {"task": 0, "attempt": reduced},
    ]
    assert len(history.reduce_reports) == 1
    stopped = {(record.phase, record.number) for record in history.attempts if record.outcome == "stopped"}
    assert stopped == {("map", 1 - reduced), ("reduce", 0)}


@pytest.mark.hadoop
def test_a_compressed_shuffle_is_smaller_and_gives_the_same_bytes(cluster, write, monkeypatch):
    write("input", "".join(f"{number % 97} {'padding ' * 20}\n" for number in range(20_000)))
    job = mloop.Job(lambda offset, line: [(line.split()[0], line)], reducers=2)
    plain = job.run("input", "plain")
    # Engines compress only where the NameNode is on another machine.
    monkeypatch.setattr(HadoopEngine, "compress_blocks", property(lambda _: True, lambda *_: None))
    compressed = job.run("input", "compressed", engine="hadoop")
    assert parts("compressed") == parts("plain")
    small, large = (result.outcome.history.statistics["shuffled_bytes"] for result in (compressed, plain))
    assert small < large / 3


@pytest.mark.hadoop
def test_a_container_killed_for_its_memory_says_what_to_raise(write, monkeypatch):
    def watchful(*shape, site_files=settings.site_files):
        files = site_files(*shape)
        files["yarn-site.xml"] |= {
            "yarn.nodemanager.container-monitor.interval-ms": 300,
            "yarn.nodemanager.resource.memory.enforced": False,
        }
        return files

    def hoard(offset, line):
        import time

        held = b"x" * (1 << 30)
        time.sleep(60)
        yield offset, len(held)

    monkeypatch.setattr(settings, "site_files", watchful)
    limit = {"mapreduce.map.memory.mb": 640}
    with (
        running_cluster(warm=False) as cluster,
        pointed_at(cluster),
        pytest.raises(mloop.JobFailed, match=r"YARN killed it for its physical memory.*map\.memory\.mb"),
    ):
        mloop.Job(hoard).run(write("input", "one\n"), engine="hadoop", attempts=1, properties=limit)
