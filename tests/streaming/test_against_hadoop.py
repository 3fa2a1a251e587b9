"""The same command line through Hadoop's Streaming jar and through MLoop."""

import bz2
import gzip
import os
import random
import shlex
import subprocess
import tarfile
import zipfile
import zlib
from pathlib import Path

import pytest

from mloop.cli import main
from mloop.fs.copying import copy
from mloop.tools.cluster.jars import lib_folder
from tests.support import parts

pytestmark = pytest.mark.hadoop

LIB = "org.apache.hadoop.mapred.lib"
COMPARE = f"-D mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator"
BY_FIELDS = f"-partitioner {LIB}.KeyFieldBasedPartitioner"
COMPRESS = "-D mapreduce.output.fileoutputformat.compress=true"
CODEC = "-D mapred.output.compression.codec=org.apache.hadoop.io.compress"

SCRIPTS = {
    "words.sh": """#!/bin/sh\nawk '{for (i = 1; i <= NF; i++) print $i "\\t1"}'\n""",
    # Its output differs in form from its input, and it needs that input sorted.
    "tally.sh": """#!/bin/sh\nuniq -c | awk '{print $2 "\\tseen " $1}'\n""",
    "show.sh": "#!/bin/sh\nsed 's/\\t/<TAB>/g'\n",
    "context.sh": """#!/bin/bash
cat side.txt other packed/a/b.txt zipped/c.txt
echo "file ${mapreduce_map_input_file##*/} ${map_input_file:0:6} $mapreduce_map_input_length $(wc -l)"
echo "task $mapreduce_task_ismap $mapred_task_is_map $mapreduce_job_reduces $mapreduce_job_name"
echo "own $my_own_setting $derived $GREETING"
printf 'argument %s\\n' "$@"
printf 'ends\\r\\nlone\\rlast'
""",
}


def awkward_lines(rng):
    pieces = ["a", "b", "ab", "é", "😀", "Z", "10", "9", " ", "\t", "\t", "\0", "~"]
    lines = ["".join(rng.choices(pieces, k=rng.randrange(7))).encode() for _ in range(400)]
    return [*lines, b"\xff\xfe\tnot text", b"caf\xe9", b"x" * 70_000 + b"\tlong"]


def field_lines(rng):
    # Each value has one spelling: Hadoop's order among 7, 007 and 7x is not consistent.
    numbers = ["0", "7", "008", "-7", "1.5", "1.60", "-1.5", "-1.25", ".5", "10", "9", "1e3", "-0.5", "-1"]
    numbers += ["12abc", "123456789012345678901", "123456789012345678902", "0.05", "-10"]
    names = ["a", "ab", "abc", "b", "é", "B", "a\0"]
    return [f"{rng.choice(names)}:{rng.choice(numbers)}:{i:03}:v{i}:w".encode() for i in range(500)]


def aggregate_lines(rng):
    kinds = {
        **dict.fromkeys(["LongValueSum", "LongValueMax", "longvaluemin"], lambda: rng.randint(-99, 99)),
        **dict.fromkeys(["StringValueMax", "StringValueMin", "UniqValueCount"], lambda: rng.choice("abcdé")),
        "DoubleValueSum": lambda: rng.randint(-99, 99) / 4,
        "ValueHistogram": lambda: rng.choice(["x", "y", "y", "z\t3", "w"]),
    }
    lines = [f"{kind}:{kind[-3:]}:{i % 5}\t{make()}" for kind, make in kinds.items() for i in range(61)]
    lines += ["DoubleValueSum:big\t12345678.5", "DoubleValueSum:small\t0.0001", "DoubleValueSum:round\t1e10"]
    return [line.encode() for line in lines]


@pytest.fixture(autouse=True)
def _inputs(write):
    rng = random.Random(6)
    for name, make in [("awkward", awkward_lines), ("fields", field_lines), ("totals", aggregate_lines)]:
        write(name, b"\n".join(make(rng)) + b"\n")
    write("books/a.txt", b"\xef\xbb\xbfthe cat\r\nthe dog\rand the end")
    write("books/b.txt.gz", gzip.compress(b"a cat\n\nonce\n"))
    write("books/empty.txt", b"")
    write("books/_hidden", b"never\n")
    for name, text in SCRIPTS.items():
        write(f"bin/{name}", text.encode()).chmod(0o755)
    write("data/side.txt", "side\n")
    write("data/renamed.txt", "renamed\n")
    with tarfile.open("data/packed.tar.gz", "w:gz") as archive:
        archive.add("data/side.txt", "a/b.txt")
    with zipfile.ZipFile("data/z.zip", "w") as archive:
        archive.writestr("c.txt", "zipped\n")


def local_job_runner(arguments):
    settings = {
        "hadoop.tmp.dir": os.path.abspath("hadoop"),
        "mapreduce.jobtracker.staging.root.dir": os.path.abspath("hadoop/staging"),
        "mapreduce.client.progressmonitor.pollinterval": 20,
        "mapreduce.task.io.sort.mb": 4,
    }
    command = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{lib_folder()}/*"]
    command += ["org.apache.hadoop.streaming.HadoopStreaming", *(f"-D{k}={v}" for k, v in settings.items())]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr


def lines_by_part(directory):
    decoders = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".deflate": zlib.decompress, "": bytes}
    return {name: decoders[Path(name).suffix](data).split(b"\n") for name, data in parts(directory).items()}


def both(command):
    arguments = shlex.split(command)
    local_job_runner([*arguments, "-output", "theirs"])
    assert main(["streaming", *arguments, "-output", "ours", "--workers", "0", "-q"]) == 0
    theirs = lines_by_part("theirs")
    assert sum(map(len, theirs.values())) > len(theirs) + 1
    return lines_by_part("ours"), theirs


def keys_and_records(found):
    """Hadoop gives the values of one key in no defined order."""
    return {name: ([line.split(b"\t")[0] for line in lines], sorted(lines)) for name, lines in found.items()}


THREE_FIELDS = (
    "-D stream.map.output.field.separator=: -D stream.num.map.output.key.fields=3 "
    "-D mapreduce.map.output.key.field.separator=:"
)
CASES = {
    "default partitioner": "-input awkward -mapper cat -reducer cat -numReduceTasks 5",
    "no reducer": f"{COMPRESS} -D mapred.reduce.tasks=2 -input awkward,books -mapper cat",
    "string hash": f"{COMPRESS} {CODEC}.GzipCodec -input awkward -mapper cat {BY_FIELDS} -numReduceTasks 3",
    "combiner": f"{COMPRESS} {CODEC}.BZip2Codec -files bin/words.sh,bin/tally.sh -input books "
    "-mapper words.sh -combiner tally.sh -reducer cat -numReduceTasks 20 -lazyOutput",
    "numeric order": f"{THREE_FIELDS} {COMPARE} -D mapreduce.partition.keypartitioner.options=-k1,1 "
    "-D 'mapreduce.partition.keycomparator.options=-k2,2n -k1,1r -k3' "
    f"-input fields -mapper cat {BY_FIELDS} -numReduceTasks 3",
    "old names and characters": "-D stream.map.output.field.separator=: "
    "-D stream.num.map.output.key.fields=3 -D map.output.key.field.separator=: "
    f"-D mapred.output.key.comparator.class={LIB}.KeyFieldBasedComparator "
    "-D 'mapred.text.key.comparator.options=-r -k1.1,1.1 -k2,2nr -k3.2,3.3 -k3,3n' "
    "-D 'mapred.text.key.partitioner.options=-k3.3 -k1.2,2.1 -k9' "
    f"-input fields -mapper cat {BY_FIELDS} -numReduceTasks 4",
    "reverse": f"{COMPARE} -D mapreduce.partition.keycomparator.options=-r -input awkward -mapper cat",
    "partition by count": f"{THREE_FIELDS} -D num.key.fields.for.partition=2 -input fields -mapper cat "
    f"{BY_FIELDS} -reducer {LIB}.IdentityReducer -numReduceTasks 3",
    "separators": "-D stream.map.output.field.separator=:v -D stream.reduce.input.field.separator=, "
    "-D stream.reduce.output.field.separator=: -D stream.num.reduce.output.key.fields=2 "
    "-D 'mapreduce.output.textoutputformat.separator= = ' -input fields -mapper cat -reducer cat",
    "aggregate": "-input totals -mapper cat -reducer aggregate -numReduceTasks 2",
    "key and value input": "-D stream.map.input.field.separator=| -files bin/show.sh -input awkward "
    "-inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat -mapper show.sh",
    "record delimiter": "-D textinputformat.record.delimiter=:v1 -D stream.map.input.ignoreKey=false "
    "-input fields -mapper cat",
    "identity mapper": f"-input fields -mapper {LIB}.IdentityMapper -numReduceTasks 3",
    "lines for each map": "-D mapreduce.input.lineinputformat.linespermap=200 -input fields "
    f"-inputformat {LIB}.NLineInputFormat -mapper 'sed -n 1p'",
    "context": "-D my.own-setting=1 -D 'derived=${my.own-setting}${env.UNSET:-x}' "
    "-D mapreduce.job.name=named -files bin/context.sh,data/side.txt,data/renamed.txt#other "
    "-archives data/packed.tar.gz#packed,data/z.zip#zipped -cmdenv GREETING=hello -input books "
    """-mapper "context.sh -F',' 'a  b' \\"it's\\" '' \\$HOME * a\\\\ b|c" """,
}


@pytest.mark.parametrize("command", CASES.values(), ids=CASES)
def test_same_records_in_the_same_parts_and_key_order(command):
    ours, theirs = both(command)
    assert keys_and_records(ours) == keys_and_records(theirs)


def test_map_only_job_writes_a_part_for_each_file():
    ours, theirs = both(
        "-D mapred.map.tasks=1 -D stream.non.zero.exit.is.failure=false "
        "-D 'mapred.textoutputformat.separator=${env.UNSET:-}' "
        "-input books -input awkward -mapper 'grep -a a' -reducer NONE"
    )
    # Hadoop numbers its maps by size.
    assert list(ours) == list(theirs)
    assert sorted(ours.values()) == sorted(theirs.values())


def test_on_the_daemons(on_hadoop, hdfs):
    copy("fields", f"{hdfs}/fields")
    arguments = shlex.split(
        f"{THREE_FIELDS} {COMPARE} -D 'mapreduce.partition.keycomparator.options=-k2,2nr -k3' "
        "-D mapreduce.job.maps=1 -files bin/show.sh#shown.sh -archives data/packed.tar.gz#packed "
        f"-input {hdfs}/fields -mapper 'cat - packed/a/b.txt' -reducer shown.sh -numReduceTasks 2"
    )
    subprocess.run(["mapred", "streaming", *arguments, "-output", f"{hdfs}/theirs"], check=True)
    on_hadoop("streaming", *arguments, "-output", f"{hdfs}/ours")
    copy(hdfs, "all")
    assert parts("all/ours") == parts("all/theirs")
    assert b"".join(parts("all/ours").values()).count(b"<TAB>") == 501


def test_sequence_files_as_text():
    formats = "org.apache.hadoop.mapred"
    written = f"-input fields -mapper cat -reducer cat -outputformat {formats}.SequenceFileOutputFormat"
    local_job_runner([*written.split(), "-output", "sequence"])
    ours, theirs = both(f"-input sequence -inputformat {formats}.SequenceFileAsTextInputFormat -mapper cat")
    assert ours == theirs
