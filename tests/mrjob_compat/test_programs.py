"""Whole programs in the styles of courses and repositories, which must print what they print on mrjob."""

import io
import subprocess
import sys
from dataclasses import replace

import pytest

from mloop.mrjob import MRJob
from tests.mrjob_compat.original import need_mrjob

JOIN = """
    import os
    import mrjob.job
    from mrjob.protocol import _KeyCachingProtocol

    class Plain(_KeyCachingProtocol):
        def _loads(self, data):
            return data.decode()

        def _dumps(self, text):
            return text.encode()

    class Join(mrjob.job.MRJob):
        INTERNAL_PROTOCOL = Plain

        def configure_args(self):
            super().configure_args()
            self.add_passthru_arg("--members", default="")

        def files(self):
            return "sign.txt"

        def mapper(self, _, line):
            origin = os.environ["map_input_file"]
            yield line, origin + mrjob.util.file_ext(origin) + self.options.members

        def reducer(self, name, origins):
            yield name + open("sign.txt").read(), sorted(origins)

    if __name__ == "__main__":
        Join.run()
"""
DRIVER = """
    import atexit, gzip, pickle, subprocess, sys
    from join import Join

    class Late:
        pass

    atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Late()))).__name__))
    print(subprocess.check_output([sys.executable, "join.py", "users.txt", "--no-conf", "-q"]))
    with Join(["users.txt", "--no-conf"]).make_runner() as runner:
        runner.run()
        fs = runner.fs
        print(runner.alias, sorted(b"".join(fs.cat(runner.get_output_dir())).splitlines()))
        fs.mkdir(fs.join("made", "deep"))
        fs.touchz("made/deep/empty")
        with gzip.open("made/packed.gz", "wb") as packed:
            packed.write(b"unpacked")
        fs.put("users.txt", "made/copy")
        print(sorted(fs.ls("made")), list(fs.ls("absent*")), fs.du("made/c*"), fs.md5sum("made/copy"))
        print(sorted(mrjob.util.to_lines(fs.cat("made"))))
        fs.rm("mad?")
        print(fs.exists("made"), fs.exists("user*"))
"""


@pytest.fixture(autouse=True)
def _program(write):
    write("join.py", JOIN)
    write("driver.py", "    import mrjob" + DRIVER)
    write("sign.txt", "!")
    write("users.txt", "ann\n")
    write("logs/may.log", "ann\nbob\n")
    write("broken/mrjob/__init__.py", "raise ImportError('the real mrjob was imported')")


@pytest.mark.parametrize(
    "command",
    [
        "join.py users.txt ./logs --mem + --no-conf",
        "join.py logs/*.log -r local --num-cores 1 --no-bootstrap-mrjob --label x --no-conf",
        "driver.py",
    ],
)
def test_prints_what_mrjob_does(on_local, command):
    need_mrjob()
    expected = subprocess.check_output([sys.executable, *command.split()], text=True)
    assert "file://" in expected
    done = replace(on_local, env={"PYTHONPATH": "broken"})("mrjob", *command.split())
    assert sorted(done.stdout.splitlines()) == sorted(expected.splitlines())


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("print 'old'", "Did you mean print(...)?"),
        ("from mrjob.compat import uses_yarn", "MLoop's mrjob.compat does not have this name"),
    ],
)
def test_a_failure_shows_only_the_programs_frames(on_local, write, source, ending):
    said = on_local("mrjob", write("bad.py", source), status=1).stderr
    assert said.count('File "') == said.count('bad.py"') == 1
    assert said.rstrip().endswith(ending)


def test_a_spawned_process_has_the_modules(on_local, write):
    source = """
        import multiprocessing, mrjob.util

        def show():
            print(mrjob.util.file_ext("a.b"))

        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=show).start()
    """
    done = replace(on_local, env={"PYTHONPATH": "broken"})("mrjob", write("spawn.py", source))
    assert done.stdout == ".b\n"


class Echo(MRJob):
    def mapper(self, _, line):
        yield line, None


@pytest.mark.parametrize("stdin", [[b"a\n", b"b", b"c"], io.BytesIO(b"a\nb\nc")])
def test_stdin_may_be_any_lines_and_needless_options_are_named(stdin, capsys):
    job = Echo(["--no-conf", "-q", "--python-bin", "python3", "--no-read-logs"]).sandbox(stdin=stdin)
    job.execute()
    assert job.stdout.getvalue() == b'"a"\tnull\n"b"\tnull\n"c"\tnull\n'
    said = capsys.readouterr().err
    assert "--python-bin has no effect" in said
    assert "--no-read-logs has no effect" in said
