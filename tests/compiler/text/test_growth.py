"""What takes Python linear time must not take quadratic time when it is compiled."""

import json

import pytest

from tests.compiler.harness import compare_mapper, define, lines

WIDE = "é" + "ab " * 5000
OBJECT = json.dumps(dict.fromkeys(range(2000), 1))


def compiled_calls(expression, *texts):
    source = f"""
        import json, re
        def mapper(_, s):
            d = json.loads(s if s[0] in "0[{{" else "0")
            yield 0, ({expression})
    """
    return compare_mapper(define(source)["mapper"], lines(texts)).compiled


@pytest.mark.parametrize(
    ("expression", "short", "long"),
    [
        ("sum(s[i] == s[-i] for i in range(len(s)))", WIDE[:3000], WIDE),
        ("sum(s[i : i + 2] == 'ab' for i in range(15_000))", WIDE[:3000], WIDE),
        ("sum(match.start() for match in re.finditer('a', s))", WIDE[:3000], WIDE),
        ("sum(str(i) in d for i in range(2000))", '{"1": 2}', OBJECT),
    ],
    ids=["index", "slice", "start", "member"],
)
def test_many_walks_through_a_long_value_fall_back(expression, short, long):
    assert compiled_calls(expression, short, long, short) == 2


def test_a_few_walks_through_each_long_value_stay_compiled():
    assert compiled_calls("len(s), s[-9]", *(f"é{number}{WIDE[:5000]}" for number in range(400))) == 400
    assert compiled_calls("d['5'] + d['7']", *[OBJECT] * 3) == 3


def test_a_long_part_is_found_among_near_misses():
    texts = ["a" * 2_000_000 + ending for ending in ("", "b" + "a" * 500_000)]
    assert compiled_calls("s.find('a' * 500_000 + 'b' + s[:500_000])", *texts) == 2


def test_a_json_number_that_is_too_small_for_a_float_is_false():
    assert compiled_calls("bool(d)", "0.001", f"0.{'0' * 400}1") == 1


def test_a_long_json_array_is_indexed_in_place():
    array = json.dumps([[number] for number in range(200_000)])
    assert compiled_calls("sum(d[i][0] * len(d) + len(d[i : i + 2]) for i in range(len(d)))", array) == 1


def test_the_index_of_an_array_outlives_the_call_that_made_it():
    source = """
        import json
        def total(items, depth):
            noise = [depth] * 50
            return items[depth] + noise[0] + (total(items, depth - 1) if depth else 0)
        def mapper(_, line):
            items = json.loads(line)
            yield total(items, 3), [len("x" * (99 * n)) + total(items, n) for n in range(4)]
    """
    assert compare_mapper(define(source)["mapper"], lines(["[5, 6, 7, 8]"])).compiled == 1
