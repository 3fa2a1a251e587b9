"""Slurm's own daemons, as one node of four CPUs.

They check nobody's identity, so they run in a network namespace that has only a loopback of its own.
"""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
SlurmdParameters=config_overrides
LaunchParameters=use_interactive_step
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
MailProg=/bin/true
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TmpFS={folder}
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


class Slurm:
    def __init__(self, pid, configuration):
        self.inside = ["nsenter", f"--net=/proc/{pid}/ns/net"]
        self.env = {
            "SLURM_CONF": str(configuration),
            "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}:/usr/sbin",
            "MPI4PY_LIBMPI": "libmpi.so.40",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,vader",
        }

    def start(self, *argv, **how):
        return subprocess.Popen([*self.inside, *argv], env=os.environ | self.env, **how)

    def __call__(self, *argv):
        with self.start(*argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
            printed = process.communicate()[0]
        assert process.returncode == 0
        return printed.strip()

    def submit(self, script, *options):
        """Return the job's number. What it prints goes to slurm-NUMBER.out."""
        return self("sbatch", "--parsable", *options, "--wrap", script)

    def finish(self, job):
        """Return the state in which a job ends, and what it printed."""

        def ended():
            state = self("squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job)
            return state not in ("PENDING", "RUNNING", "COMPLETING") and state

        return until(ended), Path(f"slurm-{job}.out").read_text()


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "spool").mkdir()
    configuration = folder / "slurm.conf"
    configuration.write_text(CONFIGURATION.format(host=socket.gethostname().partition(".")[0], folder=folder))
    # The C library resolves no address of a family that only has its usual loopback address.
    network = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo && exec cat"
    with ExitStack() as stack:
        holder = stack.enter_context(
            subprocess.Popen(
                ["unshare", "--net", "sh", "-c", network], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        )
        assert holder.stdout.readline()
        cluster = Slurm(holder.pid, configuration)
        for name in ("slurmctld", "slurmd"):
            log = stack.enter_context(open(folder / f"{name}.log", "w"))
            daemon = stack.enter_context(cluster.start(name, "-D", stdout=log, stderr=log, cwd=folder))
            stack.callback(daemon.terminate)
        until(lambda: cluster("sinfo", "--noheader", "--format=%t") == "idle", 30)
        yield cluster
        cluster("scancel", "--partition=all")
        until(lambda: not cluster("squeue", "--noheader"))
