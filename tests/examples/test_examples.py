import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.examples.cases import CASES
from tests.support import EXAMPLES, output_lines

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)

# Adds to a counter whenever a task calls a kernel that its process had to compile.
_COUNT_COMPILATIONS = """
import mloop

kernel = count


def count(rows, placed):
    mloop.increment("compiled", sum(kernel.stats.cache_misses.values()))
    return kernel(rows, placed)
"""


def _run_queens_afresh(mloop, folder, *options):
    """Return the counters of a run that starts with an empty cache."""
    shutil.copy(EXAMPLES / "queens.py", folder)
    (folder / "queens_kernel.py").write_text(
        (EXAMPLES / "queens_kernel.py").read_text() + _COUNT_COMPILATIONS
    )
    done = mloop("run", folder / "queens.py", "--summary", folder / "summary.json", *options)
    assert done.stdout == "solutions\t92\n"
    return json.loads((folder / "summary.json").read_text())["counters"]


@each_case
def test_local(case, on_local, tmp_path):
    (job, *arguments), check = case(tmp_path, small=False)
    splits = [] if "--split-records" in arguments else ["--split-size", 600]
    on_local("run", EXAMPLES / job, *arguments, "-o", "out", *splits, "--reducers", 3)
    check(output_lines("out"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", re.findall(r"^\| `(\w+\.py[^`]*)`", (EXAMPLES / "README.md").read_text(), re.M)
)
def test_the_listed_commands_work_on_the_samples(on_local, words, tmp_path):
    words, has_output, _ = words.partition(" -o ")
    done = on_local("run", *words.split(), *(["-o", tmp_path / "out"] if has_output else []), cwd=EXAMPLES)
    assert done.stdout or any(part.stat().st_size for part in tmp_path.glob("out/[!_]*"))


def test_every_example_has_a_case(tmp_path):
    covered = {case(tmp_path, small=True)[0][0] for case in CASES}
    others = {"wordcount.py", "wordcount_batch.py", "queens_kernel.py", "daily_stats.py", "clean_corpus.py"}
    assert covered == {path.name for path in EXAMPLES.glob("*.py")} - others


def test_tasks_do_not_compile_the_kernel(on_local, tmp_path):
    assert _run_queens_afresh(on_local, tmp_path) == {"compiled": 0}


@pytest.mark.parametrize(("size", "output"), [(1, "solutions\t1\n"), (3, "solutions\t0\n")])
def test_boards_smaller_than_the_rounds(on_local, size, output):
    assert on_local("run", EXAMPLES / "queens.py", "--param", f"size={size}").stdout == output


@pytest.fixture(scope="module")
def hadoop_runs(on_hadoop, tmp_path_factory):
    """Start all the runs at once, since much of a small job's time on YARN is spent waiting."""

    def run(case, folder):
        (job, *arguments), check = case(folder, small=True)
        on_hadoop("run", EXAMPLES / job, *arguments, "-o", folder / "out")
        check(output_lines(folder / "out"))

    with ThreadPoolExecutor(3) as pool:
        runs = {case: pool.submit(run, case, tmp_path_factory.mktemp("example")) for case in CASES}
        folder = tmp_path_factory.mktemp("kernel")
        yield runs | {"kernel": pool.submit(_run_queens_afresh, on_hadoop, folder, "--param", "rounds=0")}


@pytest.mark.hadoop
@each_case
def test_hadoop(case, hadoop_runs):
    hadoop_runs[case].result()


@pytest.mark.hadoop
def test_hadoop_tasks_do_not_compile_the_kernel(hadoop_runs):
    assert hadoop_runs["kernel"].result() == {"compiled": 0}
