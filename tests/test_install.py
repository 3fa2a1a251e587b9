"""The base install, from a wheel and from git, on the oldest and the newest Python, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import EXAMPLES, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.sml]


def call(*command, **how):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    (path,) = folder.glob("*.whl")
    return path


def test_the_wheel_is_pure_python_with_type_hints(wheel):
    assert wheel.name.endswith("-py3-none-any.whl")
    assert "mloop/py.typed" in zipfile.ZipFile(wheel).namelist()


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_installs_run_python_compiled_and_sml_jobs(version, wheel, write):
    is_ours = sys.version.startswith(version + ".")
    python = sys.executable if is_ours else shutil.which(f"python{version}")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip(f"needs python{version}")
    for name in ("wordcount.py", "sml/wordcount.sml"):
        shutil.copy(EXAMPLES / name, ".")
    write("in.txt", "b a\nb é\n")
    call(python, "-m", "venv", "env")
    pip = ["env/bin/python", "-m", "pip"]
    for source in (wheel, f"git+{ROOT.as_uri()}"):
        # Only wheels, which shows that no dependency needs a compiler.
        call(*pip, "install", "--only-binary=:all:", "--no-binary=mloop-mapreduce", "--no-compile", source)
        for job in ("wordcount.py", "wordcount.sml"):
            assert call("env/bin/mloop", "run", job, "in.txt") == "a\t1\nb\t2\né\t1\n"
        compiled = ["env/bin/mloop", "run", "wordcount.py", "in.txt", "--summary", "summary.json"]
        assert call(*compiled, env=os.environ | {"MLOOP_COMPILE": "always"}) == "a\t1\nb\t2\né\t1\n"
        assert json.loads(Path("summary.json").read_text())["statistics"]["mapper_compiled_calls"] == 2
        assert "examples:" in call("env/bin/mloop", "run", "--help")
        call(*pip, "uninstall", "--yes", "mloop-mapreduce")
