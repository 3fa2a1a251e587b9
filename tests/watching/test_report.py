"""The report as Chromium shows it."""

import gzip
import os
import shutil
from pathlib import Path

import pytest

from mloop.watching.report import write_report
from tests.watching.histories import add_job, new_session

pytestmark = pytest.mark.browser

MARKUP = "</title></style>\"'><img src=x onerror=alert(1)>"
_OFFLINE = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "install Chromium, or set CHROMIUM to its path"
    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in _OFFLINE.split()]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def show(browser, tmp_path):
    """Open run.html, and check what holds for every report: it fetches nothing, and fits any screen."""
    page = browser.new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def show():
        url = (tmp_path / "run.html").as_uri()
        page.goto(url)
        for width in (380, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert requests == [url]
        assert page.locator("img, script").count() == 0
        return page

    yield show
    page.close()


def rows(page, panel):
    found = page.locator(".panel", has_text=panel).locator("tbody tr")
    return [[cell for cell in row.split("\t") if cell.strip()] for row in found.all_inner_texts()]


def test_the_figures_of_a_job_with_a_retry(on_local, write, show):
    write("in.txt", "a a b\n" * 1000)
    code = """
        import os, mloop
        def mapper(offset, line):
            if offset == 0 and mloop.task().attempt == 0:
                os.kill(os.getpid(), 9)
            mloop.increment("lines")
            return [(word, 1) for word in line.split()]
        job = mloop.Job(mapper, mloop.Sum, reducers=3)
        """
    on_local("run", write("count.py", code), "in.txt", "--split-records", 500, "--report", "run.html")
    page = show()
    assert page.title() == "count: succeeded"
    phases = rows(page, "Through the phases")
    assert phases[0] == ["Read", "1,000", "6.0 kB"]
    assert [row[:2] for row in phases[1:]] == [
        ["Mapped", "3,000"],
        ["Shuffled", "4"],
        ["Keys", "2"],
        ["Output", "2"],
    ]
    assert "The combiner kept 2,996 records (99.8%)" in page.inner_text("#records")
    assert rows(page, "Counters") == [["lines", "1,000"]]
    assert page.locator(".columns span").count() == 3
    assert "SIGKILL" in page.inner_text("#failures")
    failed, retry = (page.locator(f"#timeline .bar.{kind}") for kind in ("failed", "retry"))
    assert "map task 0, attempt 0, crashed" in failed.get_attribute("title")
    assert failed.bounding_box()["x"] < retry.bounding_box()["x"]


def test_bottlenecks_of_a_real_job(on_local, write, show):
    text = b"".join(b"hot hot hot %d %s\n" % (n % 7, os.urandom(20).hex().encode()) for n in range(20_000))
    write("in.gz", gzip.compress(text, 1))
    code = """
        import mloop
        job = mloop.Job(lambda _, line: [(w, 1) for w in line.split()[:4]], lambda k, v: [(k, sum(v))])
        """
    on_local("run", write("job.py", code), "in.gz", "--reducers", 4, "--workers", 2, "--report", "run.html")
    page = show()
    said = page.inner_text("#bottleneck")
    assert "in.gz had to be read whole" in said
    assert "The key 'hot' alone has 75%" in said
    assert "80,000 records went through the shuffle for only 8 keys" in said
    assert rows(page, "Heaviest keys")[0] == ["'hot'", "60,000", "75.0%"]


def test_a_failed_workflow_whose_every_text_is_markup(on_local, write, show):
    write("<img src=x>.txt", f"{MARKUP}\nfine\n")
    code = f"""
        import mloop
        TEXT = {MARKUP!r}
        def mapper(offset, line):
            mloop.increment(TEXT + "\\udc80" + "x" * 500)
            if offset == 0:
                raise ValueError(line)
            yield "<img src=x>", 1
        def reducer(key, values):
            raise KeyError(TEXT + " at last")
        def main(inputs, params):
            first = mloop.Job(mapper, mloop.Sum, name=TEXT).run(inputs, skip_bad_records=1)
            return mloop.Job(None, reducer).run(first)
        """
    on_local("run", write("job.py", code), "<img src=x>.txt", "--report", "run.html", status=1)
    page = show()
    assert page.title() == f"{MARKUP}, reducer: failed"
    assert "onerror=alert(1)> at last" in page.inner_text("#error")
    assert MARKUP in page.inner_text("#counters")
    assert MARKUP in page.inner_text("#skipped")
    assert MARKUP in page.locator("#timeline .bar").first.get_attribute("title")
    assert not page.is_visible("#step-1")
    page.click("#step-2 a")
    page.wait_for_selector("#step-1")
    assert rows(page, "Heaviest keys")[0][0] == "'<img src=x>'"


def test_a_loop_of_50_rounds(show):
    session = new_session(600)
    for number in range(50):
        add_job(session, maps=(9, 9) if number == 30 else (5, 5), name="round")
    write_report(session, "run.html")
    page = show()
    assert page.locator("summary.step").count() == 50
    assert page.locator("details[open] .body").get_attribute("id") == "step-31"
    assert page.evaluate("document.documentElement.scrollHeight") < 3500
    assert "None stands out" in page.inner_text("#bottleneck")


def test_a_very_long_loop_keeps_its_failed_step(show):
    session = new_session(30_000)
    for number in range(3000):
        add_job(session, failure="no" if number == 1500 else None)
    write_report(session, "run.html")
    page = show()
    assert page.is_visible("#step-1501")
    assert "2,880 quicker steps left out" in page.inner_text("#steps")
    assert Path("run.html").stat().st_size < 1 << 20


def test_one_failure_shows_among_50000_attempts(show):
    session = new_session(300)
    job = add_job(session, maps=[1] * 48_000, reduces=[1] * 2000, slots=200)
    job.attempts[24_199].outcome, job.attempts[24_199].message = "crashed", "lost"
    write_report(session, "run.html")
    page = show()
    assert Path("run.html").stat().st_size < 1 << 20
    assert "map task 24199" in page.get_attribute("#timeline .bar.failed", "title")
    assert page.locator("#timeline .bar.failed").bounding_box()["width"] >= 4
    assert page.locator(".columns span").count() == 100


def test_attempts_that_overlap_on_one_node_get_lanes_of_their_own(show):
    session = new_session(20)
    for attempt in add_job(session, maps=(5, 5, 5), slots=3).attempts:
        attempt.worker = "node"
    write_report(session, "run.html")
    assert show().locator("#timeline .track").count() == 3
