import signal
import textwrap
from pathlib import Path

import pytest

from tests.support import Mloop

pytest_plugins = ["tests.needs"] + [
    f"tests.{path.parent.name}.fixtures" for path in sorted(Path(__file__).parent.glob("*/fixtures.py"))
]

# A shell's background jobs ignore SIGINT, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    """Create a file below the test's directory, from bytes or from dedented text."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    return write


@pytest.fixture(scope="session")
def on_local():
    return Mloop()


@pytest.fixture(
    params=[
        "local",
        pytest.param("hadoop", marks=pytest.mark.hadoop),
        pytest.param("spark", marks=pytest.mark.spark),
        pytest.param("openmpi", marks=pytest.mark.mpi),
        pytest.param("mpich", marks=pytest.mark.mpi),
    ]
)
def on_engine(request):
    """The command on each engine in turn."""
    return request.getfixturevalue(f"on_{request.param}")
