"""`mloop streaming` as a user meets it."""

import gzip
import json
import os
import shlex
import shutil
import signal
import sys
import tarfile
import time
from collections import Counter
from pathlib import Path

import pytest

from mloop.cli import main
from tests.support import output_lines, parts

TEXT = "the cat\nthe dog\nand the end\n"
WORDS = """awk '{for (i = 1; i <= NF; i++) print $i "\\t1"}'"""
SUMS = """awk '$1 != k && NR > 1 {print k "\\t" n; n = 0} {k = $1; n += $2} END {print k "\\t" n}'"""
COUNTS = ["and\t1", "cat\t1", "dog\t1", "end\t1", "the\t3"]


@pytest.fixture
def script(write):
    def script(name, text, mode=0o755):
        write(name, text if isinstance(text, bytes) else text.encode()).chmod(mode)

    return script


@pytest.fixture
def streaming(write, capfd):
    """Run a job from `in` to `out` in this process, and return its stderr. A failure leaves nothing."""
    write("in", TEXT)

    def streaming(line, *more, status=0):
        found = main(["streaming", "-output", "out", "--workers", "0", *shlex.split(line), *more])
        errors = capfd.readouterr().err
        assert found == status, errors
        assert os.path.exists("out") == (status == 0)
        return errors

    return streaming


def counters():
    return json.loads(Path("summary.json").read_text())["counters"]


def test_on_every_engine(on_engine, write, script):
    write("my #1, é.txt", TEXT)
    report = 'echo "reporter:counter:files,${mapreduce_map_input_file##*.},1" >&2'
    script("bin/words.sh", f"#!/bin/sh\n{report}\ncat - extra/more >tmp.txt; <tmp.txt {WORDS}\n")
    write("tmp.txt", "mine")
    with tarfile.open("extra.tgz", "w:gz") as archive:
        archive.add(write("more", "the\n"), "more")
    on_engine(
        *("streaming", "-input", "my #1, é.txt", "-output", "out", "-mapper", "map.sh", "-combiner", SUMS),
        *("-reducer", SUMS, "-numReduceTasks", 2, "-files", "bin/words.sh#map.sh"),
        *("-archives", "extra.tgz#extra", "--summary", "summary.json"),
    )
    assert parts("out") == {"part-00000": b"and\t1\nend\t1\nthe\t4\n", "part-00001": b"cat\t1\ndog\t1\n"}
    assert counters() == {"files,txt": 1}
    assert Path("tmp.txt").read_text() == "mine"


def test_concurrent_commands_have_directories_of_their_own(on_local, write):
    for name in "ab":
        write(f"files/{name}", f"{name}\n")
    write("buf", "mine")
    command = "sh -c 'cat >>buf; sleep 0.2; cat buf'"
    roles = ("-mapper", command, "-combiner", command, "-reducer", command)
    on_local("streaming", "-input", "files", "-output", "out", *roles, "-numReduceTasks", 2, "--workers", 2)
    assert sorted(output_lines("out")) == ["a\t", "b\t"]
    assert Path("buf").read_text() == "mine"


@pytest.mark.parametrize(
    "change",
    [
        "echo X >side; echo Y >d/inner; echo Z >d/outer; echo W >a/side",
        "rm -r side d/inner a",
        "mv side d/inner; touch d/new",
        "chmod 0 side d/inner",
    ],
)
def test_no_task_sees_or_makes_changes_to_sent_files(streaming, write, change):
    originals = {"side": "s\n", "d/inner": "i\n", "outer": "o\n"}
    for name, text in originals.items():
        write(name, text).chmod(0o644)
    os.symlink(os.path.abspath("outer"), "d/outer")
    os.symlink(".", "d/loop")
    with tarfile.open("a.tar", "w") as archive:
        archive.add("side")
    mapper = f"sh -c 'echo $(cat side d/loop/inner d/outer a/side; ls d; stat -c %a side); {change}'"
    streaming("-input in --split-records 1 -reducer NONE -files side,d -archives a.tar#a", "-mapper", mapper)
    assert output_lines("out") == ["s i o s inner loop outer 644\t"] * 3
    assert {name: Path(name).read_text() for name in originals} == originals
    assert os.stat("side").st_mode & 0o777 == 0o644


def test_unchanged_file_is_copied_once_for_a_worker(streaming, write, monkeypatch):
    write("side", "s\n")
    copies, copy = [], shutil.copy2
    monkeypatch.setattr(shutil, "copy2", lambda *paths: copies.append(copy(*paths)))
    streaming("-input in --split-records 1 -files side -mapper 'cat side' -reducer 'cat side -'")
    assert (len(output_lines("out")), len(copies)) == (4, 1)


@pytest.mark.parametrize(
    "mapper",
    [
        "bin/m.py",
        f"{sys.executable} -u bin/m.py",
        f"env A=1 {sys.executable} ./bin/m.py",
        "awk -f m.awk",
        "sh -c 'cat | bin/m.py 2>&1 | tee m.awk'",
        f"bash -c 'cat >m.awk; {sys.executable} bin/m.py <m.awk'",
    ],
)
def test_scripts_that_are_not_sent_run_from_the_users_directory(streaming, script, mapper):
    script("bin/m.py", f"#!{sys.executable}\nimport beside\n")
    script("bin/beside.py", "print(input())")
    script("m.awk", "NR == 1")
    streaming("-input in", "-mapper", mapper)
    assert (output_lines("out"), Path("m.awk").read_text()) == (["the cat\t"], "NR == 1")


def test_hints_about_commands(streaming, monkeypatch):
    assert "without a shell" in streaming("-input in -mapper 'cat | sort'", status=1).splitlines()[-1]
    assert "only the files that are sent" in streaming("-input in -mapper 'cat in'", status=1)
    assert "without a shell" not in streaming("-input in", "-mapper", "tr '|' ' '")
    monkeypatch.setattr("mloop.languages.commands.process._PATIENCE_SECONDS", 0)
    assert ">/dev/null" in streaming("-input in --overwrite", "-mapper", "sh -c 'sleep 1 & cat'")


def test_an_escape_in_the_record_delimiter_is_pointed_out(streaming):
    given = "textinputformat.record.delimiter="
    assert "stands for itself" in streaming("-input in -D", given + "\\n")
    assert "stands for itself" not in streaming("-input in --overwrite -D", given + "\n")


def test_misspelt_properties_are_pointed_out(streaming):
    errors = streaming("-input in -D mapreduce.job.reducs=2 -D mapreduc.job.maps=2 -D my.job.name=x")
    assert (
        "mapreduce.job.reducs may be misspelt (the nearest that MLoop reads is mapreduce.job.reduces)"
        in errors
    )
    assert "MLoop reads is mapreduce.job.maps" in errors
    assert "tunes" not in errors
    assert "my.job.name" not in errors


def test_same_output_at_any_split_size_and_memory(streaming, write):
    lines = [f"w{i * i % 701} w{i % 13}" for i in range(20_000)]
    write("in", "\n".join(lines))
    expected = sorted(f"{word}\t{n}" for word, n in Counter(" ".join(lines).split()).items())
    for options in ("", "--split-size 30K --memory 64K"):
        streaming(f"-input in --overwrite {options}", "-mapper", WORDS, "-combiner", SUMS, "-reducer", SUMS)
        assert output_lines("out") == expected


def test_spellings_of_options(streaming, write):
    write("job.xml", "<configuration><property><name>a.b</name><value>1</value></property></configuration>")
    show = """sh -c 'echo $a_b $c $d $E $mapred_reduce_tasks'"""
    streaming(
        f"--input file:{os.getcwd()}/in -conf job.xml -Dc=2 -jobconf d=3 -cmdenv 'E=4 5'", "-mapper", show
    )
    assert output_lines("out") == ["1 2 3 4 5 1\t"]


@pytest.mark.parametrize(
    ("setting", "maps"),
    [("mapred.map.tasks=1", 1), ("mapreduce.job.maps=3", 3), ("mapred.min.split.size=200000", 2)],
)
def test_number_of_maps(streaming, write, setting, maps):
    write("in", "123456789\n" * 40_000)
    streaming(f"-input in -mapper 'wc -l' -reducer NONE -D {setting}")
    assert len(parts("out")) == maps
    assert sum(map(int, output_lines("out"))) == 40_000


def test_each_file_has_its_own_task(streaming, write):
    for name, text in [("a", "1\n2\n"), ("b", ""), ("c", "3")]:
        write(f"files/{name}", text)
    streaming(
        "-input files -reducer NONE",
        "-mapper",
        "sh -c 'echo ${map_input_file##*/}$mapred_task_partition $(cat)'",
    )
    assert output_lines("out") == ["a0 1 2\t", "b1\t", "c2 3\t"]


def test_tied_keys_sort_by_their_whole_text(streaming, write):
    write("in", "b 1\na 01\nb 1\nc 0\n")
    streaming(
        "-input in -mapper cat -D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator "
        "-D 'mapreduce.map.output.key.field.separator= ' -D mapreduce.partition.keycomparator.options=-k2n",
        *("-combiner", "cat"),
    )
    assert output_lines("out") == ["c 0\t", "a 01\t", "b 1\t", "b 1\t"]


def test_compressed_output(streaming):
    codec = "-D mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec"
    streaming(f"-input in -D mapred.output.compress=true {codec}", "-mapper", WORDS, "-reducer", SUMS)
    assert gzip.decompress(parts("out")["part-00000.gz"]).decode().splitlines() == COUNTS


def test_reports_and_other_messages(streaming, script):
    script(
        "report.sh",
        "#!/bin/sh\nexec >&2\nprintf 'reporter:cou'; sleep 0.05; printf 'nter:g,a b,2\\r\\n'\n"
        "echo reporter:status:busy; echo reporter:counter:g,bad,x\n"
        "echo reporter:counter:two,1; echo hello\n"
        "printf 'reporter:counter:g,a b,-5'\n",
    )
    errors = streaming("-input in -mapper report.sh -q --summary summary.json")
    assert counters() == {"g,a b": -3}
    assert errors.splitlines() == ["reporter:counter:g,bad,x", "reporter:counter:two,1", "hello"]


@pytest.mark.parametrize("role", ["mapper", "combiner", "reducer"])
def test_failure_shows_status_and_end_of_stderr(streaming, role):
    errors = streaming(
        "-input in -mapper cat", f"-{role}", "sh -c 'echo partial; seq 5000 >&2; exit 7'", status=1
    )
    message = errors[errors.index("mloop: ") :]
    assert f"the {role} `sh -c" in message
    assert "exited with status 7" in message
    assert message.endswith("4999\n  5000\n")
    assert "4900" not in message
    assert ("in, byte 0" in message) == (role == "mapper")


def test_exit_status_can_be_ignored_but_a_kill_cannot(streaming):
    assert "stream.non.zero.exit.is.failure" in streaming("-input in -mapper 'grep zebra'", status=1)
    lenient = "-input in -D stream.non.zero.exit.is.failure=false"
    assert "SIGKILL" in streaming(lenient, "-mapper", "sh -c 'kill -9 $$'", status=1)
    streaming(lenient, "-mapper", "grep zebra")
    assert parts("out") == {"part-00000": b""}


@pytest.mark.parametrize(
    ("ending", "option"), [("kill -9 $$", ""), ("exit 1", "-D mapred.map.max.attempts=2")]
)
def test_only_the_successful_attempt_counts(streaming, script, ending, option):
    script(
        "flaky.sh",
        f"#!/bin/sh\necho reporter:counter:a,b,1 >&2; {WORDS}\n"
        f"case $mapred_task_id in *_0) {ending};; esac\n",
    )
    streaming(f"-input in -mapper flaky.sh --summary summary.json {option}", "-reducer", SUMS)
    assert (output_lines("out"), counters()) == (COUNTS, {"a,b": 1})


def test_skipping_finds_the_bad_record(streaming):
    mapper = """awk '{print; print "reporter:counter:a,b,1" | "cat >&2"} /dog/ {exit 3}'"""
    streaming("-input in --skip-bad-records 1 --summary summary.json", "-mapper", mapper)
    assert (output_lines("out"), counters()) == (["and the end\t", "the cat\t"], {"a,b": 2})
    assert json.loads(Path("out/_skipped/records.jsonl").read_text())["record"] == "the dog"


@pytest.mark.parametrize(
    ("role", "command", "lines"),
    [
        ("mapper", "head -n 1", 1),
        ("reducer", "head -n 2", 2),
        ("mapper", "sh -c 'exec <&-; sleep 0.1; echo late'", 1),
        ("mapper", "sh -c 'exec >&- 2>&-; cat >/dev/null'", 0),
        ("mapper", "sh -c 'seq 300000; cat'", 330_000),
        ("mapper", "sh -c 'yes reporter:status:x | head -n 30000 >&2; cat'", 30_000),
        ("mapper", "sh -c 'exec 3<&0; sleep 3 <&3 >/dev/null & echo gone'", 1),
        ("mapper", "tr '\\n' '\\r'", 30_000),
        ("mapper", "sed 's/$/\\r/'", 30_000),
        ("mapper", "sh -c '(sleep 0.3; echo late) & cat'", 30_001),
        ("mapper", "tr -d '\\n'", 1),
    ],
)
def test_no_use_of_the_pipes_hangs_or_loses_lines(streaming, write, role, command, lines):
    write("in", f"{'x' * 99}\n" * 30_000)
    streaming("-input in -D mapreduce.job.maps=1 -mapper cat", f"-{role}", command)
    assert len(output_lines("out")) == lines


def test_endless_line_is_refused(streaming, monkeypatch):
    monkeypatch.setattr("mloop.base.limits.RECORD_BYTES", 4 << 20)
    assert "longer than the limit of 4 MiB" in streaming("-input in -mapper 'cat /dev/zero'", status=1)


@pytest.mark.parametrize(
    ("text", "mode", "mapper", "diagnosis"),
    [
        (b"#!/bin/sh\r\ncat\r\n", 0o755, "-mapper m -file m", "m has Windows (CRLF) line ends"),
        (b"cat\r\n", 0o644, "-mapper 'bash m'", "m has Windows (CRLF) line ends"),
        (b"#!/bin/sh\ncat\n", 0o644, "-mapper ./m", "./m is not executable"),
        (b"#!/usr/bin/python0\n", 0o755, "-mapper m", "the interpreter '/usr/bin/python0', which is not"),
        (b"#!/usr/bin/env python0\n", 0o755, "-reducer m", "the interpreter 'python0', which is not"),
        (b"\xef\xbb\xbf#!/bin/sh\n", 0o755, "-mapper m", "byte order mark"),
        (b"#!/bin/sh\n", 0o755, "-mapper n -file m", "there is no program n in the task's directory"),
    ],
)
def test_scripts_that_cannot_run_are_diagnosed(streaming, script, text, mode, mapper, diagnosis):
    script("m", text, mode)
    assert diagnosis in streaming(f"-input in {mapper}", status=2)


def test_sent_script_needs_no_run_bit_and_is_left_as_it_is(streaming, script):
    script("bin/m.py", f"#!{sys.executable}\nprint(input())\n", 0o644)
    assert "m.py is not executable" in streaming("-input in -mapper ./m.py -file bin/m.py")
    assert output_lines("out") == ["the cat\t"]
    assert os.stat("bin/m.py").st_mode & 0o777 == 0o644


def test_script_without_interpreter_line_goes_to_the_shell(streaming, script):
    script("m", "import sys; exit 2\n")
    assert "m has no #! line" in streaming("-input in -mapper m", status=1)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("-libjars a.jar", "-libjars"),
        ("-background", "-background"),
        ("-io typedbytes", "-io typedbytes"),
        ("-inputreader StreamXmlRecordReader", "-inputreader"),
        ("-inputformat org.apache.hadoop.mapred.SequenceFileInputFormat", "SequenceFileInputFormat"),
        ("-outputformat com.example.TextOutputFormat", "com.example.TextOutputFormat"),
        ("-partitioner com.example.Mine", "com.example.Mine"),
        ("-reducer org.apache.hadoop.mapred.lib.LongSumReducer", "LongSumReducer"),
        ("-reducer aggregate -combiner cat", "-combiner"),
        ("-reducer ' '", "-reducer is empty"),
        ("-numReduceTasks two", "mapreduce.job.reduces cannot be 'two'"),
        ("-numReduceTasks 9999999", "limit"),
        ("-D mapred.linerecordreader.maxlength=9", "line.maxlength"),
        ("-D stream.num.map.output.key.field=2", "MLoop reads is stream.num.map.output.key.fields"),
        ("-D mapred.output.value.groupfn.class=A", "mapreduce.job.output.group.comparator.class"),
        ("-D mapred.output.compress=true -D mapred.output.compression.codec=SnappyCodec", "SnappyCodec"),
        ("-D mapred.output.compress=yes", "true or false"),
        ("-partitioner KeyFieldBasedPartitioner -D mapred.text.key.partitioner.options=-k1,1g", "-k1,1g"),
        ("-partitioner KeyFieldBasedPartitioner -D mapred.text.key.partitioner.options=-k0", "count from 1"),
        ("-D a=${a}${a}", "too long"),
        ("-D novalue", "NAME=VALUE"),
        ("-files missing.txt", "missing.txt"),
        ("-files in#../up", "not a plain file name"),
        ("-files in#a,.#a", "would both be a"),
        ("-archives in", "cannot unpack the archive in"),
        ("-input nowhere", "nowhere"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(streaming, options, named):
    assert named in streaming(f"-input in -mapper cat {options}", status=2)


def test_options_without_effect_are_pointed_out(streaming):
    errors = streaming(
        "-input in -mapper cat -D mapreduce.map.memory.mb=9 -D mapred.text.key.comparator.options=-r"
    )
    assert "mapreduce.map.memory.mb tunes Hadoop" in errors
    assert "does not name KeyFieldBasedComparator" in errors


def test_archive_stays_inside_its_folder(streaming):
    with tarfile.open("bad.tar", "w") as archive:
        archive.add("in", "../escaped")
    assert "cannot unpack" in streaming("-input in -mapper cat -archives bad.tar", status=2)


@pytest.mark.parametrize(
    ("line", "problem"), [("Total:a\t1", "TYPE is one of"), ("LongValueSum:a\t1.5", "not a number")]
)
def test_bad_aggregates(streaming, write, line, problem):
    write("in", line)
    errors = streaming("-input in -mapper cat -reducer aggregate", status=1)
    assert problem in errors
    assert line.split("\t")[0] in errors


def test_killing_the_client_ends_the_commands(on_local, write):
    write("in", TEXT)
    mapper = "sh -c 'echo $$ >&2; exec sleep 60'"
    with on_local.start("streaming", "-q", "-input", "in", "-output", "out", "-mapper", mapper) as client:
        state = Path(f"/proc/{int(client.stderr.readline())}/cmdline")
        client.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 20
    while read_if_there(state):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert not os.path.exists("out")


def read_if_there(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""
