"""What is particular to MPI in a run that succeeds. tests/rules has what all engines share."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import EXAMPLES, output_lines, parts

pytestmark = pytest.mark.mpi


def run_script(command, script, status=0):
    done = subprocess.run(
        [*command.launcher, sys.executable, script],
        env=os.environ | command.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    return done.stdout


@pytest.fixture
def isolated(on_mpi, tmp_path):
    """Each rank has a TMPDIR and a cache that the others cannot see, as on separate nodes."""
    private = tmp_path / "private"
    private.mkdir()
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    mount = 'mount -t tmpfs tmpfs "$0" && exec env TMPDIR="$0" MLOOP_CACHE="$0/cache" "$@"'
    # MPI's own shared memory does not cross user namespaces.
    env = on_mpi.env | {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "UCX_TLS": "self,sysv"}
    return replace(on_mpi, launcher=(*on_mpi.launcher, *unshare, "sh", "-c", mount, str(private)), env=env)


@pytest.mark.unshare
def test_a_large_shuffle_between_private_scratch_folders(isolated, on_local, write):
    rng = random.Random(1)
    write("in.txt", "".join(f"{rng.randrange(9999)} {rng.randbytes(150).hex()}\n" for _ in range(50_000)))
    write("job.py", "import mloop\njob = mloop.Job(lambda _, line: [line.split()], reducers=2)")
    options = ("--memory", "2M", "--split-size", "1M")
    isolated("run", "job.py", "in.txt", "-o", "mpi", *options)
    on_local("run", "job.py", "in.txt", "-o", "local")
    assert parts("mpi") == parts("local")


@pytest.mark.unshare
@pytest.mark.parametrize("on_mpi", ["mpich"], indirect=True)
def test_a_workflow_on_ranks_that_share_only_the_working_directory(isolated, write, tmp_path):
    write(
        "flow.py",
        """
        import gzip, os, time
        import mloop

        def weigh(_, line):
            time.sleep(0.1)
            for word in line.split():
                yield word, int(open("weight").read())

        def main(inputs, params):
            private = os.environ["TMPDIR"]
            with open(f"{private}/weight", "w") as file:
                file.write("10")
            with gzip.open(f"{private}/more.gz", "wt") as file:
                file.write("b c\\n")
            everything = [*inputs, f"{private}/more.gz", mloop.items(["c"] * 6)]
            weights = mloop.Job(weigh, mloop.Sum, reducers=3).run(
                everything, files=[f"{private}/weight"], split_size=4
            )
            return mloop.Job(lambda word, weight: [(weight, word)], reducers=2).run(weights)
        """,
    )
    before = set(os.listdir())
    assert isolated("run", "flow.py", "-", input="a b\n" * 4).stdout == "40\ta\n50\tb\n70\tc\n"
    assert set(os.listdir()) == before


@pytest.mark.unshare
@pytest.mark.sml
@pytest.mark.parametrize("on_mpi", ["openmpi"], indirect=True)
def test_an_sml_program_reaches_ranks_that_cannot_see_the_cache(isolated, write):
    write("in.txt", "a b a\n" * 300)
    job = EXAMPLES / "sml/wordcount.sml"
    done = isolated("run", job, "in.txt", "--split-size", 200, "--sml-compiler", "polyml")
    assert done.stdout == "a\t600\nb\t300\n"


@pytest.mark.unshare
@pytest.mark.parametrize("on_mpi", ["mpich"], indirect=True)
def test_folders_that_a_rank_cannot_see_are_refused(isolated, write):
    write("in.txt", "a\n")
    job = EXAMPLES / "wordcount.py"
    assert (
        "rank 1 cannot see the output" in isolated("run", job, "in.txt", "-o", "private/out", status=2).stderr
    )
    unshared = replace(isolated, env=isolated.env | {"MLOOP_SHARED": "private"})
    assert "Set MLOOP_SHARED" in unshared("run", job, "in.txt", status=2).stderr


@pytest.mark.parametrize("on_mpi", ["openmpi"], indirect=True)
def test_tasks_go_to_whichever_rank_is_free(on_mpi, write):
    write(
        "flow.py",
        """
        import os, time
        import mloop

        def mapper(index, _):
            # The first three need a rank each, and the first holds its rank until all others have run.
            open(f"started/{index}", "w").close()
            while len(os.listdir("started")) < (12 if index == 0 else 3):
                time.sleep(0.01)
            yield index, os.getppid()

        def main(inputs, params):
            os.mkdir("started")
            return mloop.Job(mapper).run(mloop.items(range(12)), split_records=1)
        """,
    )
    ranks = [line.split()[1] for line in on_mpi("run", "flow.py").stdout.splitlines()]
    assert len(set(ranks)) == 3
    assert ranks.count(ranks[0]) == 1


def test_waiting_ranks_leave_their_cores_alone(on_mpi, write):
    write(
        "flow.py",
        """
        import os, time
        import mloop

        def seconds(pid):
            fields = open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        def main(inputs, params):
            ranks = {pid for pid, _ in mloop.Job(lambda *_: [(os.getppid(), 0)]).run(mloop.items(range(3)))}
            assert len(ranks) == 3
            before = sum(map(seconds, ranks))
            time.sleep(1)
            open("used", "w").write(str(sum(map(seconds, ranks)) - before))
        """,
    )
    on_mpi("run", "flow.py")
    assert float(Path("used").read_text()) < 0.3


def test_a_script_goes_on_from_its_first_job_on_one_rank(on_mpi, write):
    write(
        "script.py",
        """
        import sys
        import mloop

        job = mloop.Job(lambda _, n: [(n % 2, n * len(mloop.task().params["large"]))], mloop.Sum)
        try:
            params = {"large": bytes(3_000_000)}
            results = [job.submit(mloop.items(range(n)), params=params, engine="mpi") for n in (4, 5, 6)]
            print([[total // 3_000_000 for _, total in result] for result in results])
        finally:
            print("finally")
        job.submit(mloop.items([1]), "out", params=params, engine="mpi")
        sys.exit(7)
        """,
    )
    assert run_script(on_mpi, "script.py", status=7) == "[[2, 4], [6, 4], [6, 9]]\nfinally\n"
    assert output_lines("out") == ["1\t3000000"]


def test_tasks_have_their_ranks_environment_without_its_identity(on_mpi, write):
    write(
        "flow.py",
        """
        import json, os, subprocess
        import mloop

        def mapper(index, _):
            at_start = open("/proc/self/environ").read().split("\\0")
            now = subprocess.check_output(["env"], text=True).splitlines()
            identity = [v for v in at_start + now if v.startswith(("PMI", "OMPI_COMM", "MPI_LOCAL"))]
            yield None, [os.environ["OWN"], os.environ["SET"], os.environ.get("UNSET"), identity]

        def main(inputs, params):
            os.environ["SET"] = "by main"
            del os.environ["UNSET"]
            return mloop.Job(mapper).run(mloop.items(range(3)))
        """,
    )
    own = ("sh", "-c", 'OWN=$PMI_RANK$OMPI_COMM_WORLD_RANK UNSET=1 exec "$@"', "sh")
    lines = replace(on_mpi, launcher=(*on_mpi.launcher, *own))("run", "flow.py").stdout.splitlines()
    assert sorted(map(json.loads, lines)) == [[rank, "by main", None, []] for rank in "012"]


def test_a_segment_above_2_gib_crosses_in_bounded_memory(on_mpich, write):
    write(
        "script.py",
        """
        import os, threading
        from mloop.engines.mpi.rank import join
        from mloop.engines.slots import Segment

        files = join().files
        with open("sparse", "wb") as file:
            file.seek(2 << 30)
            file.write(b"the end")
        size = 0
        for piece in files.read([Segment(1, "sparse", 0, os.path.getsize("sparse"))], threading.Event()):
            size += len(piece)
        megabytes = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
        print(size - (2 << 30), bytes(piece).decode(), megabytes < 300)
        """,
    )
    assert run_script(on_mpich, "script.py") == "7 the end True\n"
