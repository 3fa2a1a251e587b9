"""Files that tasks write by a relative name in a job with side files."""

from pathlib import Path

import pytest

import mloop


def save(index, text):
    Path("cache.txt").write_text(text)


def test_a_task_replaces_an_earlier_tasks_file_but_not_the_users(write):
    def run(text):
        mloop.Job(save).run(mloop.items([text]), files=[write("side", "")])
        return Path("cache.txt").read_text()

    assert [run("first"), run("second")] == ["first", "second"]
    write("cache.txt", "the user's")
    with pytest.raises(mloop.JobFailed, match="could not see .*cache.txt, which is left as it is"):
        run("third")
    assert Path("cache.txt").read_text() == "the user's"
