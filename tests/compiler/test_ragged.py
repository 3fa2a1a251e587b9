"""Tuples and dicts of any length leave compiled code as the same values, and such dicts enter it again."""

from collections import Counter

import numpy as np
import pytest

from mloop.compiler import ragged
from mloop.core import columns, keys
from mloop.core.batch import Groups
from mloop.languages.python.records import RecordReducer
from tests.compiler.harness import compare_mapper, define, lines, outcome_of


def made(python, values):
    rows = [list(value if python is tuple else value.items()) for value in values]
    items = columns.from_python(item for row in rows for item in row)
    return ragged.column(python, np.cumsum([0, *map(len, rows)]), items)


@pytest.mark.parametrize(
    "values",
    [
        [("a", 1), ("é", 2)],
        [(1,), (2.5, None, "a"), (3,)],
        [(), (1,)],
        [tuple(range(n)) for n in range(1, 9)],
    ],
)
def test_tuples_have_the_layout_that_the_interpreter_gives_them(values):
    found = made(tuple, values)
    assert repr(columns.to_python(found)) == repr(values)
    assert found.type == columns.from_python(values).type


@pytest.mark.parametrize("python", [dict, Counter])
@pytest.mark.parametrize("names", [["", "é", "a" * 300, "語", "b", "c"], [0, -1, 2**63 - 1, -(2**63), 7, 8]])
@pytest.mark.parametrize("numbers", [[1, -(2**62), 0], [0.1, -0.0, float("inf")]])
def test_dicts_reach_a_compiled_reducer_whoever_made_them(python, names, numbers):
    values = [python(dict(zip(names[n:], numbers, strict=False))) for n in range(7)]
    pieces = [made(python, values), columns.from_python(values[:2]), columns.from_python(values)]
    assert repr(columns.to_python(pieces[0])) == repr(values)
    given = Groups(keys.from_python(["a", "b"]), np.array([0, 8, 16]), columns.concat(pieces))
    reducer = define(
        "def f(key, tables):\n    for t in tables:\n        yield type(t) is dict, [*t.items()]"
    )["f"]
    (wanted, _, _), (found, compiled, _) = (
        outcome_of(lambda: RecordReducer(reducer).reduce(iter([given])), compiles, None)
        for compiles in (False, True)
    )
    assert (found, compiled) == (wanted, 2)


@pytest.mark.parametrize("other", [None, {"a": 1.5}, {"a": 2**70}, {1: 1}, Counter(a=1), {"a": True}])
def test_other_values_among_the_dicts_are_not_converted(other):
    regular = made(dict, [{name: 1} for name in "abcdef"])
    assert ragged.tables(regular)
    assert not ragged.tables(columns.concat([regular, columns.from_python([other])]))


def test_whole_json_objects_are_yielded_once_one_has_come():
    mapper = define("""
        import json
        def mapper(offset, line):
            row = json.loads(line)
            yield offset, row["a"]
            yield "tagged", (1, row)
    """)["mapper"]
    rows = ['{"a": 1}', '{"a": {"b": [1.0, {"é": null}], "c": -0.0}}', '{"a": {}, "z": NaN}', '{"a": "x"}']
    found = compare_mapper(mapper, lines(['{"a": 1, "a": 2}', *rows]))
    assert found.compiled == len(rows), found.obstacles
