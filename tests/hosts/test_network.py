"""The hosts are as separate as the tests that use them assume."""

import subprocess
import sys

import pytest

from tests.hosts.network import ADDRESSES, CLIENT, DISK, NODES, SUBNET

pytestmark = pytest.mark.hosts

SERVER = """
import socket
server = socket.create_server(("", 7000))
print(flush=True)
while True:
    server.accept()[0].sendall(socket.gethostname().encode())
"""
CALL = "import socket; print(socket.create_connection(('node2', 7000), 1).recv(9).decode())"


def test_each_has_its_own_name_address_and_disk_and_no_way_out(hosts, tmp_path):
    hosts.run("node1", "touch", f"{DISK}/own", "shared")
    for host in NODES:
        assert (
            hosts.run(CLIENT, hosts.ssh, "-x", host, "hostname; hostname -i")
            == f"{host}\n{ADDRESSES[host]}\n"
        )
        assert [route.split()[0] for route in hosts.run(host, "ip", "route").splitlines()] == [SUBNET]
        assert (hosts.disk(host) / "own").exists() == (host == "node1")
    assert (tmp_path / "shared").exists()


def test_a_host_that_is_cut_off_is_silent_until_it_is_back(hosts):
    with subprocess.Popen(
        [*hosts.on("node2"), sys.executable, "-c", SERVER], stdout=subprocess.PIPE
    ) as server:
        try:
            server.stdout.readline()
            assert hosts.run(CLIENT, sys.executable, "-c", CALL) == "node2\n"
            hosts.cut_off("node2")
            with pytest.raises(AssertionError, match="timed out"):
                hosts.run(CLIENT, sys.executable, "-c", CALL)
            hosts.reconnect("node2")
            assert hosts.run(CLIENT, sys.executable, "-c", CALL) == "node2\n"
        finally:
            hosts.kill_all("node2")
