"""Runs the examples of each page in a folder with `examples/` and a little real text in `books/`.

A block with a title, as in ```python title="job.py", is written to that file. A `python` block is executed,
and an `output` block after it must be what it printed. In a `console` block each `$` line runs in bash, and
its stdout must be the lines shown, if any; `...` matches anything. No other block is run. A first line like
`<!-- needs: sml -->` gives the page that marker.
"""

import os
import re
import shutil
import subprocess
import sys
from pydoc_data.topics import topics

import pytest

from tests.support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", EXAMPLES / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def needs(page):
    found = re.match(r"<!-- needs: (.*) -->", page.read_text())
    return re.findall(r"\w+", found[1]) if found else []


def blocks(page):
    return BLOCK.findall(page.read_text())


def assert_shown(shown, printed, source):
    pattern = ".*".join(re.escape(piece.strip()) for piece in shown.expandtabs().split("..."))
    assert re.fullmatch(pattern, printed.expandtabs().strip(), re.DOTALL), f"{source}\nprinted:\n{printed}"


def run_console(text):
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        done = subprocess.run(
            ["bash", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        if shown.strip():
            assert_shown(shown, done.stdout, command)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page, id=str(page.relative_to(ROOT)), marks=[getattr(pytest.mark, n) for n in needs(page)]
        )
        for page in PAGES
        if any(language in ("python", "console") and not title for language, title, _ in blocks(page))
    ],
)
def test_examples(page, request, write, monkeypatch, capsys):
    if "hadoop" in needs(page):
        request.getfixturevalue("cluster")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    for name in (
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_rmaps_base_oversubscribe",
    ):
        monkeypatch.setenv(name, "1")
    monkeypatch.syspath_prepend(os.getcwd())
    shutil.copytree(EXAMPLES, "examples")
    for topic in ("assignment", "objects", "types"):
        write(f"books/{topic}.txt", topics[topic].encode())
    namespace, printed = {"__name__": "__main__"}, ""
    for language, title, text in blocks(page):
        if title:
            write(title, text.encode())
        elif language == "python":
            exec(compile(text, str(page), "exec"), namespace)
            printed = capsys.readouterr().out
        elif language == "output":
            assert_shown(text, printed, "the Python block before this output")
        elif language == "console":
            run_console(text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
