"""Rare arguments and values of the operations on text."""

import pytest

from tests.compiler.harness import compare_mapper, define, lines


@pytest.mark.parametrize("test", ["line.startswith((('a',),))", "line.endswith((('a', 'b'), line))"])
def test_a_tuple_among_the_edges_is_an_error(test):
    source = f"""
        def mapper(_, line):
            try:
                yield line, {test}
            except TypeError:
                yield line, "wrong"
    """
    assert compare_mapper(define(source)["mapper"], lines(["a"])).outcome.pairs == "[('a', 'wrong')]"
