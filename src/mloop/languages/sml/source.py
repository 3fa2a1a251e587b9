"""Just enough of Standard ML's lexical structure to see past comments and strings."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"""\(\*|"(?:[^"\\\n]|\\\s+\\|\\.)*"|[A-Za-z'][\w'.]*|\S""", re.ASCII)
_COMMENT_EDGE = re.compile(r"\(\*|\*\)")
_OPENERS = frozenset(["(", "[", "{", "let", "local", "struct", "sig", "abstype"])
_CLOSERS = frozenset([")", "]", "}", "end"])
_DECLARATIONS = frozenset(
    [
        *("val", "fun", "type", "datatype", "abstype", "exception", "local", "open"),
        *("infix", "infixr", "nonfix", "structure", "signature", "functor"),
    ]
)


def decode(source: bytes) -> str:
    """Return a file's text with one character per byte, as the compilers read it."""
    return source.removeprefix(b"\xef\xbb\xbf").decode("latin-1").replace("\r\n", "\n")


def tokens(text: str) -> Iterator[re.Match[str]]:
    """Yield the words, the string constants and each other character outside comments."""
    position = 0
    while token := _TOKEN.search(text, position):
        position = token.end()
        if token[0] != "(*":
            yield token
            continue
        depth = 1
        while depth and (edge := _COMMENT_EDGE.search(text, position)):
            depth += 1 if edge[0] == "(*" else -1
            position = edge.end()
        if depth:
            return


def as_one_unit(text: str) -> str:
    """Rewrite a program, line for line, into what Poly/ML compiles in one piece.

    Top-level semicolons go, since each would end the piece, and an expression after one becomes `val it`.
    Bytes beyond ASCII in strings, which Poly/ML refuses, become escapes.
    """
    pieces = []
    copied = depth = 0
    at_start = True
    for token in tokens(text):
        word = token[0]
        depth += (word in _OPENERS) - (word in _CLOSERS)
        if word == ";" and depth <= 0:
            word, at_start = " ", True
        else:
            if word.startswith('"'):
                word = re.sub(r"[^\x00-\x7f]", lambda byte: f"\\{ord(byte[0])}", word)
            if at_start and word not in _DECLARATIONS:
                word = f"val it = {word}"
            at_start = False
        pieces += [text[copied : token.start()], word]
        copied = token.end()
    return "".join([*pieces, text[copied:]])
