"""Workers that are forks of the fork server."""

import os
import signal
import subprocess
import sys
import time

import psutil

import mloop


def family(_, __):
    yield os.getpid(), os.getppid()


def test_workers_share_a_server_that_is_replaced_when_it_dies():
    def run():
        return dict(mloop.Job(family).run(mloop.items(range(4)), workers=2, split_records=1))

    before = run()
    (server,) = set(before.values())
    assert len(before) == 2
    assert psutil.Process(server).ppid() == os.getpid()
    workers = list(map(psutil.Process, before))
    os.kill(server, signal.SIGKILL)

    def is_alive(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(is_alive, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    after = run()
    assert not after.keys() & before.keys()
    assert server not in after.values()


SCRIPT = """
import os, random, signal, time, mloop

def mapper(_, __):
    started = time.process_time()
    while time.process_time() < started + 0.5:
        pass
    is_clean = signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL and signal.set_wakeup_fd(-1) == -1
    sockets = sum("socket" in os.readlink(entry) for entry in os.scandir("/proc/self/fd"))
    yield random.random(), (is_clean, sockets, os.getpgrp() == os.getpid())

found = dict(mloop.Job(mapper).run(mloop.items(range(2)), workers=2, split_records=1))
print(list(found.values()))
"""


def test_a_fork_keeps_nothing_of_the_server_and_its_time_counts_as_the_commands():
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.read() == "[(True, 2, True), (True, 2, True)]\n"
        usage = os.wait4(process.pid, 0)[2]
    assert usage.ru_utime + usage.ru_stime > 1
