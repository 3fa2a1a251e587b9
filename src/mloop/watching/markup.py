"""Building HTML in which text stays text: whatever is not `Markup` already is escaped."""

import html
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from mloop.watching.units import printable


class Markup(str):
    __slots__ = ()


Content: TypeAlias = "str | Iterable[Content] | None"


def _escape(text: str) -> str:
    return html.escape(text if text.isprintable() else "\n".join(map(printable, text.split("\n"))))


def join(content: Content) -> Markup:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else Markup(_escape(content))
    return Markup("".join(map(join, content or ())))


def tag(selector: str, *content: Content, **attributes: str | None) -> Markup:
    """Return an element. `selector` is its name and classes, as in "td.number"."""
    name, *classes = selector.split(".")
    pairs = {"class": " ".join(classes) or None, **attributes}.items()
    written = "".join(
        f' {key.replace("_", "-")}="{_escape(value)}"' for key, value in pairs if value is not None
    )
    return Markup(f"<{name}{written}>{join(content)}</{name}>")


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], kinds: Sequence[str]) -> Markup:
    """`kinds` has each column's class."""

    def row(name: str, cells: Sequence[Content]) -> Markup:
        return tag("tr", (tag(f"{name}.{kind}", cell) for kind, cell in zip(kinds, cells, strict=True)))

    head = tag("thead", row("th", headings)) if headings else None
    return tag("table", head, tag("tbody", (row("td", cells) for cells in rows)))


def bar(kind: str, length: float, total: float, start: float = 0, title: str | None = None) -> Markup:
    """Return a bar that covers part of a track whose whole width stands for `total`."""
    scale = 100 / total if total else 0
    return tag(f"i.bar.{kind}", style=f"left:{start * scale:.2f}%;width:{length * scale:.2f}%", title=title)


def shortened(text: str, most: int) -> str:
    """Keep both ends of a long text, since a traceback's last line matters most."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
