"""Who can reach `mloop cluster up`, as started by an ordinary account on a machine that it shares."""

import json
import re
import subprocess
import sys
import time

import pytest

from mloop.tools.cluster.jars import lib_folder
from tests.hosts.accounts import Accounts
from tests.hosts.network import DISK, running_hosts
from tests.support import Mloop

pytestmark = [pytest.mark.hadoop, pytest.mark.xdist_group("private")]

HOST = "node1"
FOLDER = f"{DISK}/owner/cluster"
SECRET = "the-owners-secret"

WAITING = """
import os, time, urllib.request, mloop

def mapper(offset, line):
    home = mloop.task().params["home"]
    open(home + "/running", "w").close()
    while not os.path.exists(home + "/go"):
        time.sleep(0.1)
    yield line, urllib.request.urlopen("http://127.0.0.1:8000/greeting").read().decode()

job = mloop.Job(mapper, reducers=1)
"""
PAGE = """<body><script>
fetch('{url}').then(answer => answer.text(), () => '').then(text => document.title = 'got ' + text)
</script>"""


class Machine:
    def __init__(self, hosts):
        self.hosts = hosts
        self._accounts = Accounts(hosts, HOST, ["owner", "other"])
        self.home = hosts.disk(HOST) / "owner"
        self.owner = Mloop((*self._accounts.of("owner"), f"MLOOP_CLUSTER={FOLDER}"))
        (self.home / "secret").write_text(SECRET)
        (self.home / "greeting").write_text("hello")
        server = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1"]
        self.server = subprocess.Popen([*self.owner.launcher, *server], stderr=subprocess.DEVNULL)

    def shell(self, account, script):
        command = [*self._accounts.of(account), "bash", "-c", script]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    @property
    def ports(self):
        return json.loads((self.home / "cluster/cluster.json").read_text())["ports"]

    def web_address(self, host="127.0.0.1"):
        namenode = f"127.0.0.1:{self.ports['dfs.namenode.rpc-address']}"
        query = f"op=OPEN&user.name=owner&namenoderpcaddress={namenode}"
        return f"http://{host}:{self.ports['datanode-1.web']}/webhdfs/v1/secret?{query}"

    def browse(self, url):
        """Return what the owner's browser shows. To it, site.test is at 127.0.0.1."""
        flags = (
            "--headless --no-sandbox --disable-gpu --disable-background-networking --virtual-time-budget=9000"
        )
        rule = "--host-resolver-rules='MAP site.test 127.0.0.1'"
        return self.shell("owner", f"chromium {flags} {rule} --dump-dom '{url}'").stdout

    def readers(self):
        """Return the ways by which someone other than the owner gets at the owner's file."""
        (self.home / "page.html").write_text(PAGE.format(url=self.web_address()))
        page = self.browse("http://site.test:8000/page.html")
        assert "<title>got" in page
        rpc = f"hdfs://127.0.0.1:{self.ports['dfs.namenode.rpc-address']}/secret"
        seen = {
            "another site": page,
            "a site at this address": self.shell(
                "owner", f"curl -H 'Host: site.test' '{self.web_address()}'"
            ).stdout,
            "another account's curl": self.shell("other", f"curl '{self.web_address()}'").stdout,
            "another account's client": self.shell(
                "other", f"HADOOP_USER_NAME=owner mloop fs cat {rpc}"
            ).stdout,
        }
        return [way for way, text in seen.items() if SECRET in text]


@pytest.fixture(scope="module")
def machine():
    """The cluster has first run as the first release ran it, and has kept that release's description."""
    with running_hosts() as hosts:
        machine = Machine(hosts)
        assert "any account" in machine.owner("cluster", "up", "--insecure").stderr
        machine.owner("fs", "put", "secret", "hdfs:///")
        machine.readers_if_insecure = machine.readers()
        assert "mloop cluster down" in machine.owner("cluster", "up", status=2).stderr
        machine.owner("cluster", "down")
        shape = json.loads((machine.home / "cluster/cluster.json").read_text())
        ports = {name: port for name, port in shape["ports"].items() if not name.startswith("datanode")}
        first = {"version": shape["version"], "nodes": shape["nodes"], "ports": ports}
        (machine.home / "cluster/cluster.json").write_text(json.dumps(first))
        assert "any account" not in machine.owner("cluster", "up").stderr
        yield machine
    machine.server.wait()


@pytest.mark.hosts
@pytest.mark.browser
def test_only_the_owner_reads_files(machine):
    assert len(machine.readers_if_insecure) == 4
    assert machine.readers() == []
    assert machine.owner("fs", "cat", "hdfs:///secret").stdout == SECRET
    tools = f'eval "$(mloop cluster env --folder {FOLDER})"; hdfs dfs -cat /secret'
    assert machine.shell("owner", tools).stdout == SECRET
    assert machine.shell("owner", f"curl '{machine.web_address()}'").stdout == SECRET
    page = f"http://127.0.0.1:{machine.ports['yarn.resourcemanager.webapp.address']}/cluster"
    assert "All Applications" in machine.browse(page)


@pytest.mark.hosts
@pytest.mark.browser
def test_a_running_job_opens_no_port_to_other_accounts_or_machines(machine):
    (machine.home / "job.py").write_text(WAITING)
    words = ("run", "job.py", "hdfs:///secret", "--engine", "hadoop", "--param", f"home={DISK}/owner")
    with machine.owner.start(*words, "-Dmapreduce.job.maps=1") as client:
        try:
            while not (machine.home / "running").exists():
                assert client.poll() is None, client.stderr.read()
                time.sleep(0.1)
            addresses = re.findall(r"(\S+):(\d+) ", machine.hosts.run(HOST, "ss", "-Hltun"))
            assert {host for host, _ in addresses} == {"127.0.0.1"}
            ports = {int(port) for _, port in addresses} - {8000}
            assert ports > set(machine.ports.values())
            # Hadoop's servers answer a browser even at their RPC ports, to say that it is the wrong port.
            asking = "for port in {}; do curl -sm 10 -o /dev/null 127.0.0.1:$port && echo $port; done"
            assert machine.shell("other", asking.format(" ".join(map(str, ports)))).stdout == ""
            submitting = machine.ports["yarn.resourcemanager.address"]
            assert machine.shell("owner", asking.format(submitting)).stdout == f"{submitting}\n"
        finally:
            (machine.home / "go").touch()
        printed, log = client.communicate()
    assert printed == f"{SECRET}\thello\n", log


@pytest.mark.unshare
def test_without_namespaces_only_an_insecure_cluster_is_offered(tmp_path_factory):
    lib_folder()
    forbid = 'for kind in user net; do echo 0 > /proc/sys/user/max_${kind}_namespaces; done; exec "$@"'
    confined = Mloop(("unshare", "--user", "--map-root-user", "sh", "-ec", forbid, "sh"))
    folder = tmp_path_factory.mktemp("cluster")
    assert "mloop cluster up --insecure" in confined("cluster", "up", "--folder", folder, status=2).stderr
    assert "pid" not in confined("cluster", "status", "--folder", folder, status=1).stdout
