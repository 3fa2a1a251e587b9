"""Compiling, caching, and what users are told about their source."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mloop
from mloop.base.errors import Refused
from mloop.languages.sml.build import build
from tests.sml.fixtures import JOBS

pytestmark = pytest.mark.sml

MAPPER = "fun mloop_map (key, value) = MapContext.emit (key, value)\n"


def refusal(path, compiler):
    with pytest.raises(Refused) as caught:
        mloop.load(path, sml_compiler=compiler)
    message = str(caught.value)
    assert not any(word in message for word in ("glue", "binding", "MLoopMain", "job.sml", "mloop-sml-"))
    return message


@pytest.mark.parametrize(
    "text",
    [
        "(* one *)\nval a = 1;\nfun mloop_map (key, _) = MapContext.emit (key, a)\n\n",
        "\n\nfun mloop_map (key, value) = let val a = 1 in MapContext.emit (key, value)\n",
    ],
)
def test_a_compile_error_names_the_users_line(write, sml_compiler, text):
    write("my jobs/it's.sml", text)
    assert "\nmy jobs/it's.sml:3: " in refusal("my jobs/it's.sml", sml_compiler)


def test_a_missing_mapper(write, sml_compiler):
    write("a.sml", f"structure Hidden = struct {MAPPER} end")
    assert "a.sml does not define mloop_map at its top level" in refusal("a.sml", sml_compiler)


def test_wrong_types_are_explained_in_the_apis_terms(write, sml_compiler):
    write(
        "a.sml",
        """\
        fun mloop_map key value = MapContext.emit (value, value)
        fun mloop_reduce (key, values) = ReduceContext.emit (key, concat values)
        val useCombiner = 1
        """,
    )
    message = refusal("a.sml", sml_compiler)
    assert (
        "a.sml:1: mloop_map has the type 'a -> string -> unit, but MLoop needs string * string -> 'a"
        in message
    )
    assert (
        "a.sml:2: mloop_reduce has the type string * string list -> unit, but MLoop needs string ->"
        in message
    )
    assert "a.sml:3: useCombiner has the type int, but MLoop needs bool" in message


def test_an_unusual_file_runs_and_draws_its_warnings(on_local, write, sml_compiler):
    text = """\
        (* Saved on Windows; with names that the binding has too. *)
        signature JOIN = sig val join : string * string -> string end;
        functor Joiner (val between : string) : JOIN = struct fun join (a, b) = a ^ between ^ b end;
        structure Frame = Joiner (val between = "é");
        structure Output = struct end structure Task = struct end;
        infix 5 append; fun a append b = Frame.join (a, b);
        fun split text = text; fun tokens text = text; val big = 1000000000;
        val map = 1; fun ignore () = (); print "";
        fun mloop_map (key, value) = MapContext.emit (key append value, Int.toString (4611686018 * big))
        fun mloop_combine key = ()
        fun mloop_read () = false
        fun mloop_write (key, value) = ()
        fun mloop_reducer key = ()
        local fun mloop_partition _ = 0 in end
        val useReader = isSome (OS.Process.getEnv "READ")"""
    write("é #1.sml", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    write("in.txt", "a\n")
    for _ in ("compiled", "cached"):
        done = on_local("run", "é #1.sml", "in.txt", "--sml-compiler", sml_compiler)
        assert done.stdout == "0éa\t4611686018000000000\n"
        assert (
            "é #1.sml:10: mloop_combine is not used, because the job lacks `val useCombiner = true`"
            in done.stderr
        )
        assert "é #1.sml:12: mloop_write is not used" in done.stderr
        assert "MLoop does not call mloop_reducer. Did you mean mloop_reduce?" in done.stderr
        assert "mloop_partition is not used, because it is not defined at the top level" in done.stderr
        assert "mloop_read is" not in done.stderr


def test_a_reader_needs_its_flag_and_a_flag_its_function(write):
    write("in.txt", "one\ntwo\n")
    assert (
        "useReader = true"
        in build(str(write("a.sml", MAPPER + "fun mloop_read () = false")), "polyml").warnings[0]
    )
    with pytest.raises(Refused, match="sets useWriter to true, but does not define mloop_write"):
        mloop.load(write("b.sml", MAPPER + "val useWriter = true"), sml_compiler="polyml").run("in.txt")


def test_returning_pairs_draws_a_warning(write):
    mapper, reducer = 'fun mloop_map (k, v) = [(v, "1")] (* MapContext.emit *)', "fun mloop_reduce k = [k]"
    [warning] = build(str(write("a.sml", mapper)), "polyml").warnings
    assert warning.endswith(
        "a.sml:1: the result of mloop_map is ignored, and the job never uses MapContext.emit"
    )
    [warning] = build(str(write("b.sml", MAPPER + reducer)), "polyml").warnings
    assert warning.endswith("never uses ReduceContext.emit")


def test_without_set_up_a_reader_starts_at_a_line(write):
    reader = """
        fun mloop_read () =
          Reader.getOffsetNow () < Reader.getOffset () + Reader.length ()
          andalso (setKeyValue (Reader.get (), "", Reader.readLine ()); true)
        val useReader = true"""
    job = mloop.load(write("a.sml", MAPPER + reader), sml_compiler="polyml")
    result = job.run(write("in.txt", "one\ntwo\nthree\n"), split_size=2, workers=0)
    assert [value for _, value in result] == [b"one", b"two", b"three"]


@pytest.fixture
def compilations(tmp_path, monkeypatch, write):
    """Counts the runs of the real Poly/ML, under an empty cache."""
    wrapper = write("bin/poly", f'#!/bin/sh\necho >>"{tmp_path}/runs"\nexec {shutil.which("poly")} "$@"\n')
    wrapper.chmod(0o700)
    (wrapper.parent / "polyc").symlink_to(shutil.which("polyc"))
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("MLOOP_CACHE", str(tmp_path / "the cache"))
    return lambda: len((tmp_path / "runs").read_text())


def test_only_a_change_compiles(write, compilations):
    path = str(write("a.sml", MAPPER))
    with ThreadPoolExecutor() as pool:
        (first,) = set(pool.map(lambda _: build(path, "polyml").executable, range(4)))
    assert build(str(write("copy.sml", MAPPER)), "polyml").executable == first
    assert compilations() == 1
    assert first.parent.stat().st_mode & 0o077 == 0

    write("a.sml", MAPPER.replace("(key, value)\n", "(value, key)\n"))
    assert list(mloop.load(path, sml_compiler="polyml").run(write("in", "x"), workers=0)) == [(b"x", b"0")]
    assert compilations() == 2


def test_programs_need_no_libraries(sml_compiler):
    program = build(str(JOBS / "files.sml"), sml_compiler)
    assert (
        "not a dynamic executable"
        in subprocess.run(["ldd", program.executable], capture_output=True, text=True).stderr
    )


def test_the_choice_of_compiler(on_local, write, tmp_path, monkeypatch):
    job = str(JOBS / "files.sml")
    assert build(job).compiler == "mlton"

    (tmp_path / "bin").mkdir()
    for name in ("poly", "polyc", "c++", "as", "ld"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert build(job).compiler == "polyml"
    assert "no mlton on PATH" in refusal(job, "mlton")

    monkeypatch.setenv("PATH", "")
    advice = on_local("run", job, write("in.txt", "a\n"), status=2).stderr
    assert "no mlton or poly on PATH" in advice
    assert "apt install polyml" in advice


def test_a_project(write):
    write("my project/lib/words.sml", "structure Words = struct val all = String.tokens Char.isSpace end")
    write(
        "my project/main.sml",
        'fun mloop_map (_, line) = app (fn w => MapContext.emit (w, "")) (Words.all line)',
    )
    project = write(
        "my project/words.mlb", "$(SML_LIB)/basis/basis.mlb $(MLOOP)/mloop.mlb lib/words.sml main.sml"
    )
    result = mloop.load("my project/words.mlb").run(write("in.txt", "a b\n"), workers=0)
    assert list(result) == [(b"a", b""), (b"b", b"")]
    assert "only MLton builds .mlb projects" in refusal(project, "polyml")

    Path("my project/lib/words.sml").write_text("\nstructure Words = Missing")
    assert "my project/lib/words.sml:2: Undefined structure: Missing" in refusal(project, "mlton")

    project.write_text("$(SML_LIB)/basis/basis.mlb main.sml")
    assert "must import MLoop's API with $(MLOOP)/mloop.mlb" in refusal(project, "mlton")

    project.write_text("absent.sml")
    assert "absent.sml" in refusal(project, "mlton")
