from pathlib import Path

import pytest

import mloop

JOBS = Path(__file__).parent / "jobs"


@pytest.fixture(params=["mlton", "polyml"])
def sml_compiler(request):
    return request.param


@pytest.fixture
def run_sml(sml_compiler, write):
    """Run a job of tests/sml/jobs on some bytes. Its parameters choose what it does, to save compiling."""

    def run(name, data, params, output=None, **options):
        job = mloop.load(JOBS / name, sml_compiler=sml_compiler)
        inputs = write("in.txt", data) if isinstance(data, bytes) else data
        return job.run(inputs, output, params=params, **{"workers": 0, **options})

    return run
