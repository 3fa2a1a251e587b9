"""The variables, packages and Python that tasks get on a cluster's nodes."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
from dataclasses import replace
from types import SimpleNamespace

import pytest

from mloop.base.errors import Refused
from mloop.shipping import bundle, environments
from mloop.shipping.packages import Platform, package_layers
from mloop.shipping.pickling import Snapshot

JOB = """
import argparse, datetime, importlib.util, os, sys, mloop, tiny

def mapper(*_):
    import lazy, packed
    argparse.ArgumentParser()  # It looks for LANGUAGE.
    yield "named", (os.environ.get("LEAST"), lazy.level(), os.environ["given".upper()])
    yield "hour", datetime.datetime.fromtimestamp(0).hour
    yield "leaked", [name for name, value in os.environ.items() if "hunter" in value]
    with open("../../job.xml") as configuration:
        yield "configured", "eight!" in configuration.read()
    yield "packages", (tiny.f(), packed.WHERE, bool(importlib.util.find_spec("llvmlite")))
    yield "python", "mloop-environment" in sys.executable

job = mloop.Job(mapper)
"""


def install(write, folder, name, source):
    write(f"{folder}/{name}.py", source)
    info = f"{folder}/{name}-1.dist-info"
    write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    write(f"{info}/RECORD", f"{name}.py,sha256=recorded,{len(source)}\n{name}-1.dist-info/RECORD,,\n")


@pytest.mark.hadoop
def test_variables_and_a_packed_environment(on_hadoop, write):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    install(write, "env/lib/python{}.{}/site-packages".format(*sys.version_info), "packed", "WHERE = 'node'")
    subprocess.run([sys.executable, "-m", "venv_pack", "-q", "-p", "env", "-o", "env.tar.gz"], check=True)
    install(write, "site-packages", "packed", "WHERE = 'client'")
    install(write, "site-packages", "tiny", "import os\ndef f(): return os.getenv('TINY_MODE')")
    write("lazy.py", "import os\ndef level(): return os.getenv('LEVEL')")
    variables = {"LEAST": "eight!", "LEVEL": "2", "SECRET": "hunter2", "TZ": "JST-9"}
    variables |= {"LANGUAGE": "en", "TINY_MODE": "sent"}
    variables["PYTHONPATH"] = os.path.abspath("site-packages")
    run = replace(on_hadoop, env=on_hadoop.env | variables)
    options = ("--env", "GIVEN=3", "--node-environment", "env.tar.gz")
    done = run("run", write("job.py", JOB), write("in", "x"), *options)
    seen = dict(line.split("\t", 1) for line in done.stdout.splitlines())
    assert seen == {
        "named": "eight!\t2\t3",
        "hour": "9",
        "leaked": "[]",
        "configured": "False",
        "packages": "sent\tnode\tFalse",
        "python": "True",
    }


NODE = """
import os, pickle, sys
from mloop.core.context import Attempt
from mloop.shipping.hosting import Hosted
job = Hosted(pickle.load(sys.stdin.buffer))
job.attempt(Attempt(0, 0, "", os.getcwd(), print), True, lambda plan: plan.mapper())
"""


def test_a_file_that_would_vanish_with_the_container_fails_the_job():
    plan = SimpleNamespace(mapper=lambda: open("notes.txt", "w").close())
    payload = bundle.for_nodes(*Snapshot(plan).dumps(plan))
    done = subprocess.run([sys.executable, "-c", NODE], input=pickle.dumps(payload), capture_output=True)
    assert b"wrote notes.txt in its working folder" in done.stderr


LIBRARY = """
import os
AT_IMPORT = os.getenv("EARLY"), os.getenv("MPLCONFIGDIR"), os.getenv("PROJ_DATA")
os.environ["OWN"] = os.getenv("OWN", "its own")
os.environ.setdefault("CHOSEN", "its own")
def f():
    try:
        return os.getenv("LANG"), os.getenv("LATE"), os.getenv("TINY_API_KEY"), os.getenv("TINY_URL")
    except Exception:
        return None
"""
SEND = """
import os, pickle, sys, types, polars, tiny
from mloop.shipping import bundle, pickling
plan = types.SimpleNamespace(mapper=lambda: (polars.col, tiny.f(), os.getenv("computed".upper())))
payload = bundle.for_nodes(*pickling.Snapshot(plan).dumps(plan))
pickle.dump(payload._replace(layers={sys.argv[1]: os.path.abspath("layer")}), sys.stdout.buffer)
"""


def on_a_node(write, variables, role="packages"):
    """Run a job that uses LIBRARY, with some variables that only the driver has."""
    for folder in ("site-packages", "layer"):
        install(write, folder, "tiny", LIBRARY)
    node = {"PATH": os.environ["PATH"], "PYTHONPATH": os.path.abspath("layer")}
    driver = node | variables | {"PYTHONPATH": os.path.abspath("site-packages")}
    payload = subprocess.check_output([sys.executable, write("send.py", SEND), role], env=driver)
    assert b"hunter2" not in payload
    return subprocess.run([sys.executable, "-c", NODE], input=payload, capture_output=True, env=node)


@pytest.mark.parametrize("name", ["EARLY", "LATE", "COMPUTED", "CHOSEN", "TINY_API_KEY", "TINY_URL"])
def test_reading_a_variable_that_was_not_sent_fails_the_job(write, name):
    done = on_a_node(write, {name: "db://me:hunter2@host" if name == "TINY_URL" else "hunter2"})
    assert f"add --env {name}".encode() in done.stderr


@pytest.mark.parametrize("role", ["packages", "runtime"])
def test_libraries_do_without_the_sessions_variables_and_may_set_their_own(write, role):
    session = {"LANG": "C", "MPLCONFIGDIR": "/client", "PROJ_DATA": f"{sys.prefix}/share/proj"}
    done = on_a_node(write, session, role)
    assert done.returncode == 0, done.stderr


def test_a_payload_for_nodes_holds_no_other_variable(monkeypatch):
    for name, value in {"WANTED": "1", "SECRET": "hunter2", "HOME": "/client"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("TZ", raising=False)
    space = {"environ": os.environ, "__name__": "__main__"}
    function = eval("lambda: (environ['WANTED'], environ['HOME'])", space)
    payload = bundle.for_nodes(*Snapshot(function).dumps(function))
    assert payload.environment == {"WANTED": "1"}
    assert b"hunter2" not in payload.data


def layers(modules=(), compiler=False):
    found = package_layers(modules, Platform.named(None), "hadoop", compiler, frozenset())
    return {layer.role: layer.digest for layer in found}


def test_a_package_that_is_edited_in_place_makes_a_new_layer(write, tmp_path, monkeypatch):
    install(write, "site-packages", "tiny", "N = 1")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    before = layers(["tiny"])
    edited = write("site-packages/tiny.py", "N = 2")
    os.utime(edited, (0, edited.stat().st_mtime + 1))
    after = layers(["tiny"])
    assert (before["runtime"], before["packages"] != after["packages"]) == (after["runtime"], True)


def test_the_compilers_library_travels_apart_and_only_when_wanted():
    small = layers()
    assert small.keys() == {"runtime"}
    assert layers(compiler=True) == small | {"compiler": layers(["numba"])["compiler"]}


@pytest.mark.parametrize(
    ("name", "members", "problem"),
    [
        ("env.tar", ["bin/python", "lib/python3.6/site-packages/x"], "has Python 3.6"),
        ("env.tar", ["env/bin/python"], "has no bin/python"),
        ("env.zip", [], "not a whole archive"),
        ("env.rar", [], "must end in"),
    ],
)
def test_an_environment_that_cannot_work_is_refused(name, members, problem, monkeypatch, tmp_path):
    monkeypatch.setenv("MLOOP_CACHE", str(tmp_path / "cache"))
    with tarfile.open(name, "w") as tar:
        for member in members:
            tar.addfile(tarfile.TarInfo(member), io.BytesIO())
    with pytest.raises(Refused, match=problem):
        environments.packed(name)
