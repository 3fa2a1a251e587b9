"""Workers that are forks of the fork server."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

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


BLOCKED = """
import os, signal, mloop

def mapper(_, __):
    if not mloop.task().attempt:
        os._exit(3)
    yield "attempt", mloop.task().attempt

signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print(list(mloop.Job(mapper).run(mloop.items([0]))))
"""


def printed_by(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)


def test_a_crash_is_noticed_in_a_program_that_blocks_signals():
    assert printed_by(BLOCKED) == "[('attempt', 1)]\n"


LIMITED = """
import os, resource, mloop

def allowed():
    return resource.getrlimit(resource.RLIMIT_NOFILE), os.nice(0), os.sched_getaffinity(0)

def mapper(index, _):
    yield index, allowed()
    if mloop.task().params["lowers"]:
        resource.setrlimit(resource.RLIMIT_NOFILE, (150, hard))

def agrees(workers, lowers=False):
    items = mloop.items(range(workers))
    found = mloop.Job(mapper).run(items, params={"lowers": lowers}, workers=workers, split_records=1)
    return [each for _, each in found] == [allowed()] * workers

hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
print(agrees(1, lowers=True), agrees(1))
resource.setrlimit(resource.RLIMIT_NOFILE, (200, hard))
os.nice(1)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(agrees(2))
"""


def test_old_and_new_workers_take_the_programs_limits_for_each_job():
    assert printed_by(LIMITED) == "True True\nTrue\n"


PREPARED = """
import sys, time, mloop, psutil
from mloop.engines.local.starting import start_early

def mapper(_, __):
    yield "mloop.compiler.runner" in sys.modules, "PANDAS".lower() in sys.modules

start_early([".", "missing", mloop.items([0])])
(server,) = psutil.Process().children()
before = None
while before != (before := (server.status(), server.cpu_times())) or before[0] != psutil.STATUS_SLEEPING:
    time.sleep(0.3)
print(list(mloop.Job(mapper).run(mloop.items([0]))))
"""


@pytest.mark.parametrize(("size", "is_prepared"), [(1 << 20, False), (16 << 20, True)])
def test_the_server_imports_the_compiler_only_ahead_of_a_large_input(size, is_prepared, write):
    for name in "ab":
        os.truncate(write(name, ""), size)
    assert printed_by(PREPARED) == f"[({is_prepared}, False)]\n"


def test_the_server_prepares_for_a_program_with_many_open_files(write):
    os.truncate(write("a", ""), 32 << 20)
    crowded = (
        "import os, resource\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))\n"
        "held = [os.dup(2) for _ in range(1100)]"
    )
    assert printed_by(crowded + PREPARED) == "[(True, False)]\n"
