"""Scripts that a command names relative to the user's directory, although tasks run elsewhere.

Only what is run is looked for. Any other name may be one that the command writes to.
"""

import os
import re
import shlex
from collections.abc import Container, Sequence

from mloop.languages.commands.command import SHELLS

_INTERPRETER = re.compile(
    rf"(python|pypy|perl|ruby|php|lua|node|julia|java|Rscript|source|\.|{'|'.join(SHELLS)})[\d.]*"
)
_TAKES_SCRIPT_FILE = re.compile(r"[gmn]?awk|sed|jq")
_PREFIX = re.compile(r"(/usr/bin/)?env|exec|nice|time|if|then|else|do|while|[{!]|\w+=.*")
_SHELL_TOKEN = re.compile(r"""[|&;()\n]|[<>]+&?|(?:'[^']*'|"[^"]*"|\\.|[^\s|&;()<>'"\\])+""")


def _run_by(words: Sequence[str]) -> list[int]:
    """Return the positions of a simple command's program and, if that is an interpreter, of its script."""
    start = next((at for at, word in enumerate(words) if not _PREFIX.fullmatch(word)), None)
    if start is None:
        return []
    program, rest = os.path.basename(words[start]), range(start + 1, len(words))
    if _TAKES_SCRIPT_FILE.fullmatch(program):
        return [start, *(at for at in rest if words[at - 1] == "-f")]
    if _INTERPRETER.fullmatch(program):
        return [start, *[at for at in rest if not words[at].startswith("-")][:1]]
    return [start]


def _found(word: str, sent: Container[str]) -> str:
    is_sent = os.path.normpath(word).split(os.sep)[0] in sent
    return os.path.join(os.getcwd(), word) if os.path.isfile(word) and not is_sent else word


def _in_shell_text(text: str, sent: Container[str]) -> str:
    commands: list[list[re.Match[str]]] = [[]]
    redirected = False
    for token in _SHELL_TOKEN.finditer(text):
        if token[0] in "|&;()\n":
            commands.append([])
        elif not redirected and token[0][0] not in "<>":
            commands[-1].append(token)
        redirected = token[0][0] in "<>"
    for tokens in reversed(commands):
        words = [token[0].strip("'\"") for token in tokens]
        for rank, at in reversed(list(enumerate(_run_by(words)))):
            # A shell looks for a program without a slash only on PATH.
            if (rank or "/" in words[at]) and (path := _found(words[at], sent)) != words[at]:
                text = text[: tokens[at].start()] + shlex.quote(path) + text[tokens[at].end() :]
    return text


def anchored(words: Sequence[str], sent: Container[str]) -> list[str]:
    """Return a command with absolute paths for the unsent scripts that it runs from this directory."""
    result = list(words)
    positions = _run_by(words)
    for at in positions:
        if os.path.basename(words[positions[0]]) in SHELLS and re.fullmatch(r"-[a-z]*c", words[at - 1]):
            result[at] = _in_shell_text(words[at], sent)
        else:
            result[at] = _found(words[at], sent)
    return result
