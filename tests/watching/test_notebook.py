import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

import mloop


def shown(result):
    return ElementTree.fromstring(result._repr_html_())


def test_a_short_table_of_text():
    def mapper(index, item):
        mloop.increment("<i>")
        yield f"<b>{item}", "&" * 10_000

    page = shown(mloop.Job(mapper, name="<u>").run(mloop.items(range(1000)), workers=0))
    rows = [[cell.text for cell in row] for row in page.iter("tr")]
    assert [row[0] for row in rows] == ["key", *(f"'<b>{n}'" for n in range(10)), "…"]
    assert rows[-1][1] == "990 more"
    assert len(rows[1][1]) <= 80
    assert [p.text for p in page.iter("p")] == ["Result of <u>: 1,000 records", "Counters: <i>: 1,000"]


def test_an_empty_result():
    page = shown(mloop.Job(lambda key, value: None).run(mloop.items([1]), workers=0))
    assert "".join(page.itertext()) == "Result of job: 0 records"


def test_a_running_job_is_not_waited_for_and_a_failed_one_shows_why(tmp_path):
    def mapper(index, path):
        while not Path(path).exists():
            time.sleep(0.01)
        raise ValueError("<no>")

    result = mloop.Job(mapper).submit(mloop.items([str(tmp_path / "go")]))
    try:
        assert shown(result).text == "Result of a running job"
    finally:
        Path("go").touch()
    with pytest.raises(mloop.JobFailed):
        result.wait()
    assert "ValueError: <no>" in shown(result).find("pre").text
