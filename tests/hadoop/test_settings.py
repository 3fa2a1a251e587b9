"""What MLoop makes of a cluster's settings, and what it sets for a job."""

import pytest

from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.core.history import AttemptRecord, JobHistory
from mloop.engines.hadoop import properties, rounds
from mloop.engines.hadoop.capacity import Node, fitting
from mloop.fs import hadoop_site
from mloop.fs.hdfs import locate
from mloop.fs.hdfs_settings import Creation, client_settings, home_folder


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def configure(settings):
        (tmp_path / "core-site.xml").write_bytes(hadoop_site.to_xml(settings))
        monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))

    return configure


@pytest.mark.parametrize(
    ("text", "umask"),
    [("022", 0o22), ("0077", 0o77), ("u=rwx,g=rx,o=", 0o27), ("a=rwx,go-w", 0o22), ("u=rwx, g+r", 0o37)],
)
def test_both_forms_of_umask(text, umask):
    assert Creation.of({"fs.permissions.umask-mode": text}).umask == umask


@pytest.mark.parametrize(
    "setting", [{"fs.permissions.umask-mode": "999"}, {"dfs.replication": "0"}, {"dfs.block.size": "1.5g"}]
)
def test_a_bad_way_to_create_files_is_refused_before_the_job(setting):
    with pytest.raises(Refused, match=repr(*setting.values())):
        properties.check(Options(properties=setting))


@pytest.mark.parametrize("default", ["hdfs://old:9000", "hdfs://old:9000/", "old:9000"])
def test_the_old_name_of_the_default_file_system(configure, default):
    configure({"fs.default.name": default})
    assert locate("hdfs:///a") == ("hdfs://old:9000", "/a")


def test_the_deepest_link_wins_and_the_fallback_takes_the_rest(configure, monkeypatch):
    table = {
        "link./data": "hdfs://one/volume/",
        "link./data/v1.2": "hdfs://two:8020",
        "link./cloud": "s3a://bucket",
        "linkFallback": "hdfs://three/rest",
        "homedir": "/home",
    }
    configure(
        {"fs.defaultFS": "viewfs://all"} | {f"fs.viewfs.mounttable.all.{k}": v for k, v in table.items()}
    )
    assert locate("viewfs:///data/a#b") == ("hdfs://one", "/volume/a#b")
    assert locate("viewfs://all/data/v1.2/a") == ("hdfs://two:8020", "/a")
    assert locate("hdfs:///database") == ("hdfs://three", "/rest/database")
    monkeypatch.setenv("HADOOP_USER_NAME", "ada")
    assert home_folder(client_settings()) == "viewfs://all/home/ada"
    with pytest.raises(Refused, match="s3a://bucket/a"):
        locate("viewfs:///cloud/a")
    with pytest.raises(Refused, match="no mount table 'other'"):
        locate("viewfs://other/data")


@pytest.mark.parametrize(
    ("nodes", "slots"),
    [
        ([Node(8192, 32)] * 3, 11),
        ([Node(65536, 4)] * 3, 12),
        ([Node(65536, 4), Node(4096, 8)], 6),
        ([Node(2048, 4)], 1),
    ],
)
def test_slots_are_limited_by_memory_and_by_cores(nodes, slots):
    assert fitting(nodes, {"mapreduce.map.memory.mb": "1500"}) == slots


@pytest.mark.parametrize("tasks", [1, 500, 10_000])
def test_hadoops_client_can_take_all_task_events_in_ten_seconds(tasks):
    (milliseconds,) = properties.polling(tasks, {}).values()
    assert 0 < tasks / 10 * int(milliseconds) <= 10_000


@pytest.mark.parametrize("backups", [False, True])
def test_hadoop_speculates_only_when_asked(backups):
    settings = properties.for_job(
        "job", Options(backup_tasks=backups), {"mapreduce.map.speculative": "true"}, 0
    )
    assert {settings[f"mapreduce.{phase}.speculative"] for phase in ("map", "reduce")} == {
        str(backups).lower()
    }


def test_a_loop_of_short_jobs_is_pointed_to_spark_once():
    said, advisor = [], rounds.Advisor()
    counts = []
    for busy in (1, 1, 9, 1, 1):
        attempts = [AttemptRecord("map", task, 0, "node", 100, 100 + busy) for task in range(8)]
        advisor.advise(JobHistory("job", "hadoop", said.append, started=0, ended=10, attempts=attempts))
        counts.append(len(said))
    assert counts == [0, 0, 0, 1, 1]
    assert "--engine spark" in said[0]
