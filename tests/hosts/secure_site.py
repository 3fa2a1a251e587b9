"""The configuration of a cluster such as a company's: Kerberos, HTTPS, standby servers, ViewFS and a KMS."""

import itertools

from mloop.tools.cluster import settings
from mloop.tools.cluster.archive import CONTAINER_OPTIONS
from tests.hosts.kerberos import REALM
from tests.hosts.network import CLIENT, DISK, NODES

SERVICE = "pair"
NAMENODES = NODES[:2]
MANAGERS = ("first", "second")
MOUNTS = {"/user": "/user", "/tmp": "/tmp", "/shelf/data": "/volumes/data"}
STORE_PASSWORD = "unimportant"
# Not the native one, which depends on the machine's OpenSSL.
JAVA_CIPHER = "org.apache.hadoop.crypto.JceAesCtrCryptoCodec"


def site_files(folder, lib, keytab):
    """The practice cluster's settings for low latency, without its addresses, and then this one's own."""
    tuned = settings.site_files(folder, lib, len(NODES), {"dfs.namenode.rpc-address": 0})
    files = {
        file: {name: value for name, value in values.items() if settings.HOST not in str(value)}
        for file, values in tuned.items()
    }
    files["core-site.xml"] |= _core()
    files["hdfs-site.xml"] |= _hdfs(folder, keytab)
    files["yarn-site.xml"] |= _yarn(folder, keytab)
    files["mapred-site.xml"] |= _mapreduce(keytab)
    files["kms-site.xml"] = {
        "hadoop.kms.key.provider.uri": f"jceks://file@{folder}/keys",
        "hadoop.kms.authentication.type": "kerberos",
        "hadoop.kms.authentication.kerberos.principal": f"HTTP/{CLIENT}@{REALM}",
        "hadoop.kms.authentication.kerberos.keytab": keytab,
        "hadoop.kms.key.authorization.enable": False,
    }
    files["kms-acls.xml"] = {}
    for name in CONTAINER_OPTIONS:
        files["mapred-site.xml"][name] += " " + " ".join(java_options(folder))
    for side in ("server", "client"):
        files[f"ssl-{side}.xml"] = {
            f"ssl.{side}.{store}.{name}": value
            for store in ("keystore", "truststore")
            for name, value in {"location": folder / "keystore", "password": STORE_PASSWORD}.items()
        }
    return files


def java_options(folder):
    return [f"-Djava.library.path={folder}", f"-Djava.security.krb5.conf={folder}/krb5.conf"]


def _core():
    return {
        f"fs.viewfs.mounttable.default.link.{at}": f"hdfs://{SERVICE}{to}" for at, to in MOUNTS.items()
    } | {
        "fs.default.name": "viewfs:///",
        "fs.permissions.umask-mode": "027",
        "hadoop.security.authentication": "kerberos",
        "hadoop.security.key.provider.path": f"kms://http@{CLIENT}:9600/kms",
        "hadoop.rpc.protection": "privacy",
        "hadoop.security.crypto.codec.classes.aes.ctr.nopadding": JAVA_CIPHER,
        # Hadoop's own clients would wait minutes for a host that is silent.
        "ipc.client.rpc-timeout.ms": 20_000,
        "ipc.client.connect.timeout": 3000,
        "ipc.client.connect.max.retries.on.timeouts": 2,
    }


def _hdfs(folder, keytab):
    provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    values = {
        "dfs.nameservices": SERVICE,
        f"dfs.ha.namenodes.{SERVICE}": ", ".join(NAMENODES),
        f"dfs.client.failover.proxy.provider.{SERVICE}": provider,
        "dfs.client.failover.sleep.max.millis": 2000,
        "dfs.client.failover.max.attempts": 60,
        "dfs.client.socket-timeout": 10_000,
        "dfs.datanode.socket.write.timeout": 10_000,
        "dfs.namenode.shared.edits.dir": f"file://{folder}/edits",
        "dfs.http.policy": "HTTPS_ONLY",
        "dfs.block.access.token.enable": True,
        "dfs.data.transfer.protection": "privacy",
        "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
        "dfs.web.authentication.kerberos.principal": f"HTTP/_HOST@{REALM}",
        "dfs.web.authentication.kerberos.keytab": keytab,
    }
    for host in NAMENODES:
        values[f"dfs.namenode.rpc-address.{SERVICE}.{host}"] = f"{host}:8020"
        values[f"dfs.namenode.https-address.{SERVICE}.{host}"] = f"{host}:9871"
    for daemon in ("namenode", "datanode"):
        values[f"dfs.{daemon}.kerberos.principal"] = f"hdfs/_HOST@{REALM}"
        values[f"dfs.{daemon}.keytab.file"] = keytab
    return values


def _yarn(folder, keytab):
    values = {
        "yarn.resourcemanager.cluster-id": "test",
        "yarn.resourcemanager.ha.enabled": True,
        "yarn.resourcemanager.ha.automatic-failover.enabled": False,
        "yarn.resourcemanager.ha.rm-ids": ",".join(MANAGERS),
        "yarn.resourcemanager.ha.id": "${mloop.manager}",
        "mloop.manager": MANAGERS[0],
        "yarn.resourcemanager.recovery.enabled": True,
        "yarn.resourcemanager.fs.state-store.uri": f"file://{folder}/yarn-state",
        "yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms": 0,
        "yarn.resourcemanager.connect.max-wait.ms": 300_000,
        "yarn.http.policy": "HTTPS_ONLY",
        "yarn.nodemanager.resource.memory-mb": 4096,
        "yarn.nodemanager.resource.cpu-vcores": 15,
        "yarn.scheduler.maximum-allocation-vcores": 15,
        "yarn.nodemanager.local-dirs": f"{DISK}/local",
    }
    ports = itertools.count(8030)
    for manager in MANAGERS:
        values[f"yarn.resourcemanager.hostname.{manager}"] = CLIENT
        for use in ("", "scheduler.", "resource-tracker.", "admin.", "webapp.https."):
            values[f"yarn.resourcemanager.{use}address.{manager}"] = f"{CLIENT}:{next(ports)}"
    for daemon in ("resourcemanager", "nodemanager"):
        values[f"yarn.{daemon}.principal"] = f"yarn/_HOST@{REALM}"
        values[f"yarn.{daemon}.keytab"] = keytab
    return values


def _mapreduce(keytab):
    return {
        "mapreduce.jobhistory.address": f"{CLIENT}:10020",
        "mapreduce.jobhistory.webapp.address": f"{CLIENT}:19888",
        "mapreduce.jobhistory.principal": f"mapred/_HOST@{REALM}",
        "mapreduce.jobhistory.keytab": keytab,
        "mapreduce.reduce.shuffle.connect.timeout": 5000,
        "mapreduce.reduce.shuffle.read.timeout": 10_000,
    }
