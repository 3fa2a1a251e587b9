"""`--overwrite` spares a user's own files, whatever they are called."""

import os
from pathlib import Path

import pytest

import mloop


def overwrite():
    mloop.Job().run(mloop.items([1]), "out", workers=0, overwrite=True)


@pytest.mark.parametrize("name", ["part-00000", "part-20240131.csv", "year=2024/part-00000.parquet"])
def test_files_that_are_only_named_like_parts_stay(write, name):
    own = write(f"out/{name}", "mine")
    with pytest.raises(mloop.Refused, match="has no _SUCCESS"):
        overwrite()
    assert own.read_text() == "mine"


@pytest.mark.parametrize("is_current", [False, True])
def test_a_link_in_an_output_goes_without_what_it_leads_to(write, is_current):
    own = write("own/part-00000", "mine").resolve()
    overwrite()
    Path("out/day=1").symlink_to(own.parent)
    Path("out/part-00009").symlink_to(own)
    out = Path("out").resolve()
    if is_current:
        os.chdir(out)
    mloop.Job().run(mloop.items([1]), out, workers=0, overwrite=True)
    assert sorted(os.listdir(out)) == ["_SUCCESS", "part-00000"]
    assert own.read_text() == "mine"


def test_a_folder_that_is_only_named_like_scratch_stays(write):
    overwrite()
    own = write("out/.mloop-notes/a.txt", "mine")
    overwrite()
    assert own.read_text() == "mine"
