"""Finding and reading a cluster's configuration."""

import pytest

from mloop.base.errors import Refused
from mloop.fs import hadoop_site


@pytest.fixture(autouse=True)
def nothing_configured(monkeypatch, tmp_path):
    for name in ("HADOOP_CONF_DIR", "HADOOP_HOME", "HADOOP_MAPRED_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "links"))
    monkeypatch.setenv("MLOOP_CLUSTER", str(tmp_path / "own"))


def install(home):
    (home / "etc/hadoop").mkdir(parents=True)
    (home / "etc/hadoop/core-site.xml").write_bytes(hadoop_site.to_xml({}))
    (home / "bin").mkdir()
    (home / "bin/mapred").touch(0o700)
    return home / "etc/hadoop", home / "bin/mapred"


def found():
    return hadoop_site.conf_folder(), hadoop_site.mapred_command().resolve()


def test_each_way_to_name_a_cluster_beats_the_one_before(tmp_path, monkeypatch):
    with pytest.raises(Refused, match="mloop cluster up"):
        found()
    assert install(tmp_path / "own") == found()

    on_path = install(tmp_path / "path")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/mapred").symlink_to(on_path[1])
    assert found() == on_path

    home = install(tmp_path / "home")
    monkeypatch.setenv("HADOOP_HOME", str(tmp_path / "home"))
    assert found() == home

    conf, _ = install(tmp_path / "conf")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(conf))
    assert found() == (conf, home[1])


@pytest.mark.parametrize("variable", ["HADOOP_CONF_DIR", "HADOOP_HOME"])
def test_a_mistyped_variable_does_not_fall_back_to_another_cluster(tmp_path, monkeypatch, variable):
    install(tmp_path / "own")
    monkeypatch.setenv(variable, str(tmp_path / "typo"))
    with pytest.raises(Refused, match="typo"):
        found()


def test_includes_and_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("NAMENODE", "nn")
    (tmp_path / "core-site.xml").write_text(
        """<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
        <xi:include href="more.xml"/>
        <xi:include href="absent.xml"><xi:fallback/></xi:include>
        <property><name> fs.defaultFS </name><value>hdfs://${host}:${env.PORT:-8020}</value></property>
        <property name="loop" value="${loop}${unknown}"/>
        </configuration>"""
    )
    (tmp_path / "more.xml").write_bytes(hadoop_site.to_xml({"host": "${env.NAMENODE}", "odd": "<é&>"}))
    settings = hadoop_site.read_site(tmp_path)
    assert (settings["fs.defaultFS"], settings["odd"]) == ("hdfs://nn:8020", "<é&>")
    assert settings["loop"].endswith("${unknown}")


def test_a_malformed_file_is_named(tmp_path):
    (tmp_path / "hdfs-site.xml").write_text("<configuration>\n<property>")
    with pytest.raises(Refused, match=r"hdfs-site\.xml.*line 2"):
        hadoop_site.read_site(tmp_path)
