"""Standard ML on a real cluster. Each job costs ten seconds, so each covers several things."""

import subprocess

import pytest

from mloop import fs
from tests.sml.fixtures import JOBS
from tests.sml.test_examples import SML, genes
from tests.sml.test_files import TOUR
from tests.support import output_lines, parts

pytestmark = [pytest.mark.sml, pytest.mark.hadoop]


def put(url, data):
    with fs.open(url, "wb") as file:
        file.write(data)
    return url


def remote_parts(folder):
    found = []
    for entry in fs.ls(folder):
        if "/part-" in entry.path:
            with fs.open(entry.path, "rb") as file:
                found.append(file.read())
    return found


def test_fs_and_a_custom_reader_on_hdfs(on_hadoop, hdfs):
    data = put(f"{hdfs}/in", b"once\n")
    params = ["--param", f"tour={hdfs}/tour #1", "--param", "read=lines"]
    on_hadoop("run", JOBS / "files.sml", data, *params, "-o", "out", "--sml-compiler", "polyml")
    assert output_lines("out") == TOUR
    with fs.open(f"{hdfs}/tour #1/unclosed") as file:
        assert file.read() == "kept"


def test_every_stage_gives_the_local_engines_bytes(on_hadoop, on_local, write):
    data = write("in.txt", "".join(f"k\\000\\n{n % 13} {n}\n" for n in range(500)))
    params = ["--param", "reduce=sum", "--param", "combine=1", "--param", "write=1"]
    arguments = ["run", JOBS / "shuffle.sml", data, *params, "--reducers", 2, "--split-size", 4000]
    on_local(*arguments, "-o", "local")
    on_hadoop(*arguments, "-o", "hadoop")
    assert parts("hadoop") == parts("local")
    assert b"k\0\n12\t%d|\n" % sum(range(12, 500, 13)) in parts("hadoop")["part-00001"]


@pytest.fixture
def under_pipes(on_local, hdfs, tmp_path):
    """Build an example and run it with the stock command, as the thesis does."""

    def run(name, text, *options):
        on_local("build", SML / name, "-o", "program")
        program = put(f"{hdfs}/program", (tmp_path / "program").read_bytes())
        places = ["-input", put(f"{hdfs}/in", text.encode()), "-output", f"{hdfs}/out", "-program", program]
        done = subprocess.run(["mapred", "pipes", *options, *places], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return b"".join(remote_parts(f"{hdfs}/out")).decode().splitlines()

    return run


def test_a_built_program_with_javas_reader_and_writer(under_pipes):
    java = ["-D", "hadoop.pipes.java.recordreader=true", "-D", "hadoop.pipes.java.recordwriter=true"]
    lines = under_pipes("wordcount.sml", "to be or\nnot to be é\n", *java, "-reduces", "2")
    assert sorted(lines) == ["be\t2", "not\t1", "or\t1", "to\t2", "é\t1"]


def test_a_built_program_with_its_own_reader_and_writer(under_pipes):
    text, expected = genes()
    assert sorted(under_pipes("fasta.sml", text)) == sorted(expected)
