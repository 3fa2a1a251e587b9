"""Corners of Python's semantics, where native code must agree with the interpreter or fall back."""

import textwrap

import pytest

from tests.compiler.harness import compare_mapper, define, items

PREAMBLE = """
import heapq, json, math, re, statistics
from datetime import date
FROZEN = frozenset({1, 2, 3})
def walk(depth, visit):
    if depth:
        walk(depth - 1, visit)
    visit(depth)
"""


def compiled_calls(body):
    source = f"{PREAMBLE}def mapper(key, n):\n{textwrap.indent(textwrap.dedent(body), '    ')}"
    return compare_mapper(define(source)["mapper"], items([0, 1, 2])).compiled


@pytest.mark.parametrize("use", ["[x * n for x in FROZEN]", "sorted(FROZEN)", "sorted(FROZEN - {n})"])
def test_a_constant_frozenset_raises_nothing(use):
    assert compiled_calls(f"try:\n    yield key, {use}\nexcept Exception:\n    yield key, 'caught'") == 3


def test_adding_to_an_array_changes_its_document():
    compiled_calls("""
        document = json.loads('{"tags": [%d]}' % n)
        tags = document.get("tags", [])
        tags += [5]
        yield key, len(document["tags"])
    """)


@pytest.mark.parametrize(
    "use", ["list(made) if n > 1 else sum(made)", "sum(made, 0 if n else 0.5)", "n and next(made)"]
)
def test_a_generator_may_be_used_in_either_branch(use):
    assert compiled_calls(f"made = (i for i in range(n))\nyield key, {use}") == 3


@pytest.mark.parametrize("owner", ["'a' if n else None", "json.loads('\"a\"' if n else '[]')", "n or 'a'"])
@pytest.mark.parametrize("caught", ["ZeroDivisionError", "AttributeError"])
def test_a_method_is_missed_before_its_arguments_are_evaluated(owner, caught):
    assert (
        compiled_calls(f"""
        seen = [1, 2]
        try:
            yield key, ({owner}).split(str(seen.pop() // n))
        except {caught}:
            yield key, seen
    """)
        >= (caught == "AttributeError") * 2
    )


@pytest.mark.parametrize("given", ["json.loads('[%d]' % n)", "None"])
def test_spreading_what_is_no_mapping_is_a_type_error(given):
    compiled_calls(f"try:\n    yield key, {{**{given}}}\nexcept AttributeError:\n    yield key, 'caught'")


@pytest.mark.parametrize("made", ["(i for i in given)", "filter(None, given)"])
def test_a_generator_fails_as_it_is_made(made):
    assert compiled_calls(f"given = [1] if n else None\nunused = {made}\nyield key, 1") == 2


@pytest.mark.parametrize("value", ["a is b", "sorted([n, 1], reverse=None)"])
def test_a_constant_means_what_it_does_to_the_interpreter(value):
    compiled_calls(f"a, b = 1000 + 1000, 2000\nyield key, {value}")


@pytest.mark.parametrize("visit", ["note", "lambda depth: down(depth)"])
def test_a_callback_of_a_recursive_function_sets_its_variable(visit):
    compiled_calls(f"""
        last = -1
        def note(depth):
            nonlocal last
            last = depth
        def down(depth):
            return down(depth - 1) if depth else note(7)
        walk(n, {visit})
        yield key, last
    """)


@pytest.mark.parametrize("read", ["str(document['text'])", "json.dumps(document)"])
def test_a_text_that_a_recursive_function_has_read_keeps_its_value(read):
    body = rf"""
        def size(document, depth):
            return size(document, depth - 1) if depth else len({read})
        document = json.loads('{{"text": "one\\ntwo %d"}}' % n)
        yield size(document, n), ("x" * (40 + n), document["text"])
    """
    assert compiled_calls(body) == 3


def test_a_dict_must_not_grow_once_a_generator_has_it():
    body = "given = {1: 1} if n else [1]\nmade = (i for i in given)\ngiven[n // 2] = 5\nyield key, list(made)"
    assert compiled_calls(body) >= 2


@pytest.mark.parametrize(
    "value",
    [
        "date(2020, 1, n + 1).split(1 // n)",
        "re.match('.', str(n)).split(1 // n)",
        "heapq.nlargest(2, (1 // i for i in [1, n]), key=lambda i: [][i])",
        "math.fsum('a' if i < 0 else 1 // i for i in [-1, n])",
        "statistics.fmean('a' if i < 0 else 1 // i for i in [-1, n])",
    ],
)
def test_the_first_of_two_errors_is_raised(value):
    compiled_calls(f"try:\n    yield key, {value}\nexcept ZeroDivisionError:\n    yield key, 'caught'")
