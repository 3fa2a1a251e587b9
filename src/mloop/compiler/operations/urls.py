"""`urllib.parse`, for addresses that every version of Python reads alike."""

from typing import Annotated, Any
from urllib import parse

from mloop.compiler.table import in_python
from mloop.native.primitives import fall_back

Text = Annotated[Any, str]


@in_python(parse.urlsplit)
def split_url(url: Text) -> Any:
    if not url.isascii() or not url.isprintable() or url.startswith(" "):
        fall_back()
    rest, _, fragment = url.partition("#")
    path, _, query = rest.partition("?")
    scheme = place = ""
    if ":" in path and not path.startswith("/"):
        scheme, _, path = path.partition(":")
        if not scheme.isalpha():
            fall_back()
    if path.startswith("//"):
        place = path[2:].partition("/")[0]
        path = path[2 + len(place) :]
        if "[" in place or "]" in place:
            fall_back()
    return parse.SplitResult(scheme.lower(), place, path, query, fragment)


@in_python(parse.urlparse)
def parse_url(url: Text) -> Any:
    scheme, place, path, query, fragment = split_url(url)
    if ";" in path:
        fall_back()
    return parse.ParseResult(scheme, place, path, "", query, fragment)


@in_python(parse.ParseResult.hostname.fget)  # type: ignore[attr-defined]
def host_name(parts: Any) -> Any:
    host = parts.netloc.rpartition("@")[2]
    if "%" in host or "[" in host:
        fall_back()
    return host.partition(":")[0].lower() or None


@in_python(parse.unquote)
def unquoted(string: Text) -> Any:
    if "%" not in string:
        return string
    first, *others = string.split("%")
    for part in others:
        if len(part) < 2 or part[0] not in "01234567" or part[1] not in "0123456789abcdefABCDEF":
            fall_back()
        first += chr(int(part[:2], 16)) + part[2:]
    return first


@in_python(parse.unquote_plus)
def unquoted_with_spaces(string: Text) -> Any:
    return unquoted(string.replace("+", " "))


@in_python(parse.parse_qsl)
def query_pairs(qs: Text) -> Any:
    parts = [part.partition("=") for part in qs.split("&")]
    return [(unquoted_with_spaces(name), unquoted_with_spaces(value)) for name, _, value in parts if value]


@in_python(parse.parse_qs)
def query_lists(qs: Text) -> Any:
    found: dict[str, list[str]] = {}
    for name, value in query_pairs(qs):
        found.setdefault(name, []).append(value)
    return found
