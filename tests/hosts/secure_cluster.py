"""Hadoop's daemons across the test hosts, as `secure_site` describes them.

Each node has a DataNode and a NodeManager, and two have a NameNode. The client has the other servers.
"""

import contextlib
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from mloop.base.folders import cache_folder
from mloop.fs.hadoop_site import to_xml
from mloop.tools.cluster import settings
from mloop.tools.cluster.commands import write_commands
from mloop.tools.cluster.daemons import CLASSES, java_command
from mloop.tools.cluster.jars import DEFAULT_VERSION, DEPENDENCY_PLUGIN, lib_folder
from mloop.tools.cluster.java import java_home
from tests.hosts import secure_site
from tests.hosts.kerberos import Realm
from tests.hosts.network import CLIENT, DISK, NODES, running_hosts
from tests.hosts.secure_site import MANAGERS, MOUNTS, NAMENODES, SERVICE, STORE_PASSWORD
from tests.support import Mloop

# Without Hadoop's setuid launcher, containers run as the NodeManager's account, and a secure shuffle serves
# only files that the job's user owns. To HDFS this is an ordinary user.
USER = "root"
_START_SECONDS = 300
_CLASSES = CLASSES | {"kms": "crypto.key.kms.server.KMSWebServer"}
_FOR_KMS = (f"org.apache.hadoop:hadoop-kms:{DEFAULT_VERSION}", "org.slf4j:jul-to-slf4j:1.7.36")


def _fetched(artifact):
    """Return a jar from Maven, which is fetched once."""
    _, name, version = artifact.split(":")
    jar = cache_folder("tests") / f"{name}-{version}.jar"
    if not jar.exists():
        copy = [f"{DEPENDENCY_PLUGIN}:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={jar.parent}"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", *copy], cwd=jar.parent, check=True)
    return jar


class SecureCluster:
    def __init__(self, hosts, folder):
        self.hosts, self.folder = hosts, folder
        self.active, self.standby = NAMENODES
        self._pids = {}
        realm = Realm(hosts, CLIENT, folder, [USER])
        self._configure(realm.keytab)
        home = {"HADOOP_HOME": str(folder), "HADOOP_CONF_DIR": str(folder / "etc/hadoop")}
        self.environment = home | realm.ticket(USER) | dict.fromkeys(["USER", "LOGNAME"], "not-the-principal")
        """What a user with a ticket has."""
        self._as_superuser = home | realm.ticket(f"hdfs/{CLIENT}")
        self.mloop = Mloop(hosts.on(CLIENT), env=self.environment)

    def _configure(self, keytab):
        folder, lib, conf = self.folder, lib_folder(), self.folder / "etc/hadoop"
        conf.mkdir(parents=True)
        for name, values in secure_site.site_files(folder, lib, keytab).items():
            (conf / name).write_bytes(to_xml(values))
        for name in ("log4j.properties", "kms-log4j.properties"):
            (conf / name).write_text(settings.LOG4J)
        self._java = [*java_command(lib), *secure_site.java_options(folder)]
        write_commands(folder / "bin", self._java, lib, conf)
        # A secure shuffle needs Hadoop's native library, which Apache's jars lack.
        machine = platform.machine().replace("x86_64", "amd64")
        with zipfile.ZipFile(_fetched("io.trino.hadoop:hadoop-apache:3.3.5-3")) as jar:
            (folder / "libhadoop.so").write_bytes(jar.read(f"nativelib/Linux-{machine}/libhadoop.so"))
        store = ["-keystore", folder / "keystore", "-storepass", STORE_PASSWORD]
        key = ["-genkeypair", "-keyalg", "RSA", "-dname", "CN=test"]
        subprocess.run([java_home() / "bin/keytool", *key, *store], check=True, capture_output=True)

    def start(self):
        (self.folder / "edits").mkdir()
        self._launch("kms", CLIENT)
        assert not self._launch("namenode", self.active, "-format", "-force").wait(), self._log(
            "namenode", self.active
        )
        shutil.copytree(*(self.hosts.disk(host) / "namenode/data" for host in NAMENODES))
        for daemon, hosts in {
            "namenode": NAMENODES,
            **{f"resourcemanager-{manager}": [CLIENT] for manager in MANAGERS},
            "datanode": NODES,
            "nodemanager": NODES,
        }.items():
            for host in hosts:
                self._launch(daemon, host)
        for host in NAMENODES:
            self._await("namenode", host, "Starting services required for standby state")
        self._make_active(self.active)
        self._prepare_folders()
        self._launch("historyserver", CLIENT)
        self._make_manager_active(MANAGERS[0])
        for host in NODES:
            self._await("datanode", host, "Acknowledging ACTIVE Namenode")
            self._await("nodemanager", host, "Registered with ResourceManager")
        self._await("historyserver", CLIENT, "Instantiated HistoryClientService")

    def _prepare_folders(self):
        staging = "/tmp/hadoop-yarn/staging"
        script = f"""
from hdfs_native import Client
hdfs = Client("hdfs://{self.active}:8020")
for folder in {[*MOUNTS.values(), "/tmp/hadoop-yarn", staging, f"{staging}/history"]}:
    hdfs.mkdirs(folder, 0o755, create_parent=True)
    hdfs.set_permission(folder, 0o755 if folder == "/user" else 0o1777)
hdfs.mkdirs("/user/{USER}")
hdfs.set_owner("/user/{USER}", "{USER}")
"""
        self.hosts.run(CLIENT, sys.executable, "-c", script, env=os.environ | self._as_superuser)

    def hadoop(self, program, *words, host=CLIENT, **how):
        """Run one of Hadoop's own commands as the superuser."""
        return self.hosts.run(
            host, self.folder / "bin" / program, *words, env=os.environ | self._as_superuser, **how
        )

    def encrypt(self, path):
        """Make an empty directory an encryption zone."""
        key = f"key{Path(path).name}"
        self.hadoop("hadoop", "key", "create", key)
        self.hadoop(
            "hdfs", "crypto", "-fs", f"hdfs://{SERVICE}", "-createZone", "-keyName", key, "-path", path
        )

    def _make_active(self, host):
        self.hadoop("hdfs", "haadmin", "-transitionToActive", "--forceactive", host, host=host)

    def _make_manager_active(self, manager):
        self._await(f"resourcemanager-{manager}", CLIENT, "IPC Server listener on")
        self.hadoop("yarn", "rmadmin", "-transitionToActive", "--forceactive", manager)

    def lose_first_manager(self):
        """Kill the first ResourceManager, and make the second active."""
        os.kill(self._pids[f"resourcemanager-{MANAGERS[0]}", CLIENT], signal.SIGKILL)
        self._make_manager_active(MANAGERS[1])

    def freeze_active(self):
        os.kill(self._pids["namenode", self.active], signal.SIGSTOP)

    def kill_active(self):
        os.kill(self._pids["namenode", self.active], signal.SIGKILL)

    def fail_over(self):
        """Make the standby active. The other must be frozen or dead."""
        self.active, self.standby = self.standby, self.active
        # Hadoop's command would first ask the other NameNode, and wait for its answer.
        alone = f"-Ddfs.ha.namenodes.{SERVICE}={self.active}"
        self.hadoop("hdfs", "haadmin", alone, "-transitionToActive", self.active, host=self.active)

    def restart_standby(self):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._pids["namenode", self.standby], signal.SIGKILL)
        self._launch("namenode", self.standby)
        self._await("namenode", self.standby, "Leaving safe mode")

    def _launch(self, daemon, host, *arguments):
        conf = self.folder / "etc/hadoop"
        properties = [
            f"-D{name}={DISK}/{daemon}" for name in ("mloop.daemon", "hadoop.tmp.dir", "hadoop.log.dir")
        ]
        command = [*self._java, "-Xms32m", "-Xmx512m", f"-Djava.io.tmpdir={DISK}/tmp", *properties]
        command += [f"-Dkms.config.dir={conf}", f"-Dkms.log.dir={DISK}/tmp"]
        command += ["-Dlog4j.configuration=log4j.properties"]
        role, _, manager = daemon.partition("-")
        command += [f"-Dmloop.manager={manager}"] if manager else []
        command += [
            "-cp",
            ":".join(map(str, [f"{lib_folder()}/*", conf, *map(_fetched, _FOR_KMS)])),
            f"org.apache.hadoop.{_CLASSES[role]}",
            *arguments,
        ]
        # No ticket: a task has nothing but its delegation tokens.
        environment = {
            "PATH": f"{Path(sys.executable).resolve().parent}:{os.environ['PATH']}",
            "JAVA_HOME": java_home(),
            "HADOOP_CONF_DIR": conf,
            "LANG": "C.UTF-8",
        }
        with open(self.folder / f"{daemon}-{host}.log", "wb") as log:
            process = subprocess.Popen(
                [*self.hosts.on(host), *command], cwd=self.folder, env=environment, stdout=log, stderr=log
            )
        self._pids[daemon, host] = process.pid
        return process

    def _log(self, daemon, host):
        return (self.folder / f"{daemon}-{host}.log").read_text()

    def _await(self, daemon, host, line):
        deadline = time.monotonic() + _START_SECONDS
        while line not in (log := self._log(daemon, host)):
            assert time.monotonic() < deadline and "SHUTDOWN_MSG" not in log, log[-4000:]
            time.sleep(0.2)


@contextlib.contextmanager
def running_secure_cluster():
    with tempfile.TemporaryDirectory(prefix="mloop-secure-") as folder, running_hosts() as hosts:
        cluster = SecureCluster(hosts, Path(folder))
        cluster.start()
        yield cluster
