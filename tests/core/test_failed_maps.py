"""What a map task lets go of when it fails."""

import psutil
import pytest

import mloop


@pytest.mark.parametrize("options", [{}, {"skip_bad_records": 1}])
def test_the_input_is_closed_though_the_error_is_kept(options, tmp_path):
    path = tmp_path / "words.txt"
    path.write_text(("w" * 99 + "\n") * 100_000)
    with pytest.raises(mloop.JobFailed) as kept:
        mloop.Job(lambda offset, line: [(int(line), 1)]).run(path, workers=0, split_size="1G", **options)
    assert "ValueError" in str(kept.value)
    assert str(path) not in [file.path for file in psutil.Process().open_files()]
