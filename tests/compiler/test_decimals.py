"""Decimals in compiled code have CPython's sign, coefficient and exponent in any context, or fall back."""

import decimal
import random
from decimal import Decimal

import pyarrow as pa
import pytest

from mloop.formats.parquet.records import ParquetRecords
from tests.compiler.evaluation import Compiled
from tests.compiler.harness import compare_mapper, compare_reducer, define, items, lines
from tests.compiler.text.fenced import FELL_BACK, SCALE, mutated

SOURCE = """
import math
from decimal import *
CENT, RATES = Decimal("0.01"), {{Decimal("1.0"): Decimal("-2.50"), 0.5: 3, Decimal("1E+2"): Decimal("1E-9")}}

def f(s, t, n):
    a, b = Decimal(s), Decimal(t)
    {}
    return "none"
"""
ARITHMETIC = [
    "a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "3 - a * n", "-a", "+a", "abs(a)", "a.normalize()",
    "sum([a, b], CENT)", "a.quantize(b)", "round(a, n - 15)", "a.to_integral_value()", "round(a)", "int(a)",
    "(math.floor(a), math.ceil(a), a.quantize(CENT, rounding=ROUND_HALF_UP))", "float(a)", "format(a, '.1f')",
    "round(a / b, 2)", "(a / 7).quantize(b)", "format(a / b, '+.1%')",
]  # fmt: skip
OTHERS = [
    "(a < b, a == b, a >= b, a != n, n < a, max(a, b), bool(a), a.is_signed(), isinstance(a, Decimal))",
    "(a > 0.5, 0.1 <= a, a == 0.25, a < float(t))",
    "(len({a, b, 1}), RATES.get(a), sorted([a, b, 1]))",
    "f'{a} {a!r} {a:,} {a:f} {a:+,.2f} {a:*^14.0f} {a:012.3f} {a: 9} {a:.1%} {a:%}'",
    "'%s %.2f %d' % (a, a, a)",
    "divmod(a, 7)",
]
CONTEXTS = [
    *({"rounding": rounding} for rounding in vars(decimal) if rounding.startswith("ROUND_")),
    {"prec": 22, "rounding": decimal.ROUND_UP},
    {"prec": 4, "capitals": 0},
    {"prec": 60, "traps": [decimal.Inexact, decimal.Rounded, decimal.FloatOperation]},
]


def a_decimal(rng):
    if rng.random() < 0.15:
        return rng.choice(
            ["0", "-0", "0.00", "0E+3", "1", "1.0", "100", "0.5", "0.1", "1E+999", "9" * 18, "NaN"]
        )
    digits = "".join(
        rng.choices(rng.choice(["0123456789", "05", "9", "01"]), k=rng.choice([1, 2, 3, 5, 9, 18, 19]))
    )
    point = rng.randint(0, len(digits))
    text = rng.choice(["", "", "-", "+"]) + digits[:point] + "." * (rng.random() < 0.7) + digits[point:]
    if "." in text and rng.random() < 0.4:
        return text + "0" * rng.choice([5, 7, 16, 18, 27, 36])
    return text + (f"{rng.choice('eE')}{rng.randint(-22, 22)}" if rng.random() < 0.2 else "")


def with_flags(function, case):
    context = decimal.getcontext()
    context.clear_flags()
    return function(*case), {signal for signal, is_set in context.flags.items() if is_set}


def check(expressions, context, least):
    """One function has all the expressions, and `n` picks one, since compiling takes most of the time."""
    body = "\n    ".join(f"if n == {n}: return repr({each})" for n, each in enumerate(expressions))
    rng = random.Random(str(context))
    with decimal.localcontext(**context):
        compiled = Compiled(SOURCE.format(body))
        for n, expression in enumerate(expressions):
            cases = [(a_decimal(rng), a_decimal(rng), n) for _ in range(300 * SCALE)]
            done = [
                (case, found) for case in cases if (found := with_flags(compiled, case))[0] is not FELL_BACK
            ]
            assert len(done) >= least * len(cases), expression
            for case, found in done:
                assert found == with_flags(compiled.function, case), (expression, case)


@pytest.mark.parametrize("context", CONTEXTS, ids=str)
def test_arithmetic(context):
    check(ARITHMETIC, context, 0.02)


@pytest.mark.parametrize("context", [{}, CONTEXTS[-2]], ids=str)
def test_comparing_hashing_and_printing(context):
    check(OTHERS, context, 0.05)


@pytest.mark.parametrize("context", [{"Emax": 20}, {"clamp": 1, "Emax": 30}, CONTEXTS[-1]], ids=str)
def test_contexts_that_forbid_things(context):
    check(["a * b", "a < 0.5", "int(a)"], context, 0)


def test_text_is_read_or_refused_as_python_does():
    compiled = Compiled(
        "from decimal import *\ndef f(s, t, n):\n"
        " try: return str(Decimal(s))\n except InvalidOperation: return ''"
    )
    rng = random.Random(1)
    words = [
        "",
        "-",
        ".",
        "N/A",
        "NULL",
        "n_an",
        "iNf",
        "sNaN1",
        "1e",
        "1e+",
        "e1",
        "1e1x",
        " 1",
        "1_0",
        "٣",
        "1,0",
    ]
    for text in words + [mutated(rng, a_decimal(rng), "0.eE+-_ ,n") for _ in range(3000 * SCALE)]:
        assert compiled(text, "", 0) in (FELL_BACK, compiled.function(text, "", 0)), text
    assert [compiled(text, "", 0) for text in ("", "N/A", "NULL", "-1.50")] == ["", "", "", "-1.50"]


def test_decimals_of_any_scale_pass_as_keys_and_values():
    mapper = define("""
        from decimal import Decimal
        def mapper(key, value):
            yield value, (None if value is None else value * 2, [Decimal("1E+3"), key] if key % 3 else value)
    """)["mapper"]
    given = [*map(Decimal, ["1.5", "1.50", "-3", "0.000", "1E-30"]), None, 2]
    assert compare_mapper(mapper, items(given)).compiled == len(given)
    unfit = list(map(Decimal, ["-0", "1E+2", "1" * 19, "1" * 30, "1.0"]))
    assert compare_mapper(mapper, items(unfit)).compiled == 1


def test_columns_of_parquet():
    mapper = define("""
        def mapper(number, row):
            if row["rate"] is not None:
                yield number, round(row["price"] * (1 - row["rate"]), 2)
    """)["mapper"]
    price = pa.array(map(Decimal, ["19.99", "-0.25", "7"]), pa.decimal128(12, 2))
    rate = pa.array([Decimal("0.125"), Decimal("0.5"), None], pa.decimal32(4, 3))
    table = pa.record_batch({"price": price, "rate": rate})
    assert compare_mapper(mapper, ParquetRecords("table", range(3), table)).compiled == 3


@pytest.mark.parametrize("scale", [7, 18, 30, 38])
def test_columns_of_many_places(scale):
    mapper = define("""
        from decimal import Decimal
        RATE = Decimal("1.190000000000000000")
        def mapper(number, row):
            a = row["a"]
            yield number, (a, str(a), f"{a:f}", [a * RATE, a * a + 1] if number % 2 else a / 8)
    """)["mapper"]
    rng, room = random.Random(scale), 38 - scale

    def table(numbers):
        column = pa.array(list(map(Decimal, numbers)), pa.decimal128(38, scale))
        return ParquetRecords("table", range(len(column)), pa.record_batch({"a": column}))

    money = ["0", *(f"{rng.randint(-9999, 9999)}E{min(room, 3) - 4}" for _ in range(300))]
    assert compare_mapper(mapper, table(money)).compiled == len(money)
    sizes = (
        rng.choice([1, 2**32, 2**64, 5**20]) * rng.randrange(10 ** rng.randint(1, 38)) for _ in range(999)
    )
    others = (str(size) + "0" * rng.randint(0, 25) for size in sizes)
    assert compare_mapper(mapper, table(f"{rng.choice('+-')}{n[:38]}E-{scale}" for n in others)).compiled


def test_a_reducer_adds_decimals():
    reducer = define("def reducer(key, values):\n yield key, sum(values)")["reducer"]
    groups = {"a": ["1.5", "2.25", "-3"], "b": ["9" * 18] * 2, "c": ["0.10", "-0.1"]}
    assert compare_reducer(reducer, {key: list(map(Decimal, v)) for key, v in groups.items()}).compiled == 2


def test_an_average_is_compiled_only_if_it_is_rounded():
    groups = {"a": [Decimal("1.10"), 2, 7], "b": [Decimal("-1"), 0]}
    for result, compiled in {
        "round(mean, 2)": 2,
        "mean": 1,
        "mean == 1, [mean]": 1,
        "type(mean) is int": 1,
    }.items():
        source = f"def reducer(key, v):\n v = list(v)\n mean = sum(v) / len(v)\n yield key, ({result})"
        assert compare_reducer(define(source)["reducer"], groups).compiled == compiled


def test_a_job_reads_the_flags_that_compiled_calls_have_set():
    mapper = define("""
        from decimal import Decimal, InvalidOperation, getcontext
        def mapper(offset, line):
            if line == "?":
                yield line, [signal.__name__ for signal, is_set in getcontext().flags.items() if is_set]
                getcontext().clear_flags()
                return
            try:
                yield line, round(Decimal(line) / 3, 1) < 0.5
            except InvalidOperation:
                pass
    """)["mapper"]
    with decimal.localcontext(flags=[]):
        assert compare_mapper(mapper, lines(["3", "?", "0.300", "?", "1", "?", "N/A", "?"])).compiled == 4


def test_a_context_that_a_record_changes_holds_for_the_next():
    mapper = define("""
        import decimal
        def mapper(offset, line):
            if line.isdigit():
                decimal.getcontext().prec = int(line)
            else:
                yield line, decimal.Decimal(line) * 3
    """)["mapper"]
    with decimal.localcontext():
        assert compare_mapper(mapper, lines(["1.2345", "3", "1.2345", "28"])).compiled


@pytest.mark.parametrize(
    ("kind", "fit", "unfit"),
    [
        (pa.date32(), [-719162, 0, 2932896], [-719163, 2932897, 2**31 - 1]),
        (pa.timestamp("us"), [-62135596800000000, 253402300799999999], [-(2**63), 253402300800000000]),
        (pa.decimal128(38, 0), [10**18 - 1, 1 - 10**18], [10**18, -(2**63), 2**64 + 1]),
    ],
    ids=str,
)
def test_values_of_a_table_that_are_out_of_range_fall_back(kind, fit, unfit):
    mapper = define("def mapper(number, row):\n yield number, row['c']")["mapper"]
    table = pa.record_batch({"c": pa.array([0, *fit, *unfit], kind)})[1:]
    compared = compare_mapper(mapper, ParquetRecords("table", range(len(table)), table))
    assert sum(compared.obstacles.values()) == len(unfit)
