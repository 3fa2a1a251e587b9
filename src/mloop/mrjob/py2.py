"""The names in `mrjob.py2`, which let one job file run on Python 2 and 3."""

from io import StringIO
from urllib.parse import ParseResult, urljoin, urlparse
from urllib.request import pathname2url, urlopen

from mloop.compat.mrjob.protocol import to_unicode

__all__ = [
    "PY2",
    "ParseResult",
    "StringIO",
    "integer_types",
    "pathname2url",
    "string_types",
    "to_unicode",
    "urljoin",
    "urlopen",
    "urlparse",
    "xrange",
]

PY2 = False
string_types = (str,)
integer_types = (int,)
xrange = range
