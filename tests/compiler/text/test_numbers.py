"""Reading, rounding and printing numbers, against CPython."""

import math
import random
import struct
from decimal import Decimal

import pytest

from mloop.compiler.text.numbers import parse_float, parse_int, round_float
from mloop.compiler.text.printing import float_text, int_text
from mloop.compiler.text.specs import formatter
from tests.compiler.text.fenced import FELL_BACK, SCALE, Caller, Tally, mutated

PIECES = [*"0123456789+-_.eE \t\n\x0b\0x/:", "inf", "nan", "Infinity", "e-", "e+0", "__", "\x1c", "٣", "\xa0"]
EDGES = [0.0, 5e-324, 2.0**-1022, 1.7976931348623157e308, 1e15, 1e16, 1e22, 1e23, 1e-4, 9.9999e-5, 0.5, 2.5]
EDGES += [0.125, 2.675, 999999.5, 9.5, 0.045, 2.0**52 + 1, 2.0**51 + 0.5, 2.0**53, math.inf, math.nan]


def an_int(rng):
    size = rng.choice([rng.getrandbits(rng.randrange(1, 64)), 10 ** rng.randrange(19) - rng.randrange(2)])
    return rng.choice([size, -size, size % 2000 - 1000])


def an_everyday_float(rng):
    kind = rng.randrange(4)
    if kind == 0:
        return rng.randrange(-99999, 99999) / rng.choice([1, 2, 8, 64, 10, 200, 1000, 20000])
    if kind == 1:
        return float(f"{rng.choice([rng.randrange(999), 99, 9999])}5e{rng.randrange(-8, 3)}")
    return rng.uniform(-1, 1) * 10 ** rng.randrange(-7, 9)


def a_float(rng):
    kind = rng.randrange(5)
    if kind == 0:
        return struct.unpack("d", rng.randbytes(8))[0]
    if kind == 1:
        return rng.choice(EDGES) * rng.choice([1, -1])
    return (
        math.nextafter(an_everyday_float(rng), rng.choice([0, math.inf]))
        if kind == 2
        else an_everyday_float(rng)
    )


def a_float_text(rng):
    value, kind = a_float(rng), rng.randrange(5)
    if kind == 0 and math.isfinite(above := math.nextafter(value, math.inf)) and math.isfinite(value):
        return f"{(Decimal(value) + Decimal(above)) / 2:.{rng.randrange(15, 22)}e}"
    if kind == 1:
        ending = rng.choice(["", ".", ".5", f"e{rng.randrange(-350, 320):+}"])
        return f"{rng.getrandbits(rng.randrange(50, 68))}{ending}"
    return f"{value:.{rng.randrange(22)}{rng.choice('fEg')}}" if kind == 2 else repr(value)


def parsed(kind, text):
    try:
        return kind(text), True
    except ValueError:
        return kind(), False


def exactly(found):
    """Tell 0.0 from -0.0, and let a NaN equal itself."""
    return found if found is FELL_BACK else struct.pack("d?", found[0] if found[1] else 0, found[1])


def test_int_reads_what_python_reads():
    rng, call = random.Random(1), Caller(parse_int)
    texts = [
        "",
        "+",
        "-",
        " ",
        "-0",
        "1_000",
        "0" * 30 + "7",
        "0" * 5000,
        *map(str, range(2**63 - 2, 2**63 + 2)),
    ]
    with Tally(0.1) as tally:
        for text in texts + [str(an_int(rng)) for _ in range(15_000 * SCALE)]:
            for _ in range(3):
                found = call(parse_int, text)
                tally.check(found if found is FELL_BACK or found[1] else (0, False), parsed(int, text), text)
                text = mutated(rng, text, PIECES)


def test_float_reads_what_python_reads():
    rng, call = random.Random(2), Caller(parse_float)
    texts = [
        "",
        ".",
        "-.",
        "e5",
        "1e",
        "-.5",
        "5.",
        "-nan",
        "+INF",
        "infinit",
        "1e99999999999999999999",
        "0e+400",
    ]
    texts += [
        "9007199254740993",
        "2.4703282292062328e-324",
        "1.7976931348623159e+308",
        "0." + "0" * 500 + "1e501",
    ]
    with Tally(0.05) as tally:
        for text in texts + [a_float_text(rng) for _ in range(25_000 * SCALE)]:
            for _ in range(3):
                tally.check(exactly(call(parse_float, text)), exactly(parsed(float, text)), text)
                text = mutated(rng, text, PIECES)


def test_repr_is_pythons():
    rng, call = random.Random(3), Caller(int_text, float_text)
    powers = [2.0**power for power in range(-1074, 1024)] + [
        float(f"1e{power}") for power in range(-323, 309)
    ]
    near = [math.nextafter(value, way) for value in powers for way in (0, math.inf)]
    with Tally() as tally:
        for value in [*powers, *near, *(a_float(rng) for _ in range(40_000 * SCALE))]:
            tally.check(call.text(float_text, value), repr(value).encode())
        for value in [-(2**63), 2**63 - 1, *(an_int(rng) for _ in range(3000 * SCALE))]:
            tally.check(call.text(int_text, value), repr(value).encode())


@pytest.mark.parametrize(("make", "places", "most_fallen"), [(an_everyday_float, 7, 0), (a_float, 26, 0.2)])
def test_round_is_pythons(make, places, most_fallen):
    rng, call = random.Random(4), Caller(round_float)
    with Tally(most_fallen) as tally:
        for _ in range(25_000 * SCALE):
            case = make(rng), rng.randrange(-places, places)
            if (found := call(round_float, *case)) is FELL_BACK:
                tally.check(found, None)
            else:
                tally.check(repr(found), repr(round(*case)), case)


def a_spec(rng, kind):
    types = {int: ["", *"ddbxXofeg%"], float: ["", "", *"ffFeEgG%"], str: ["", "s"]}[kind]
    parts = [
        ["", "", "<", ">", "^", "=", "*^", "é>", "0=", "0<", "\n<"],
        ["", "", "", "+", "-", " "],
        ["", "", "", "#"],
        ["", "", "0"],
        ["", "", "1", "8", "13"],
        ["", "", "", ",", "_"],
        ["", "", "", ".0", ".1", ".2", ".3", ".6", ".14", ".15", ".20"],
        types,
    ]
    return "".join(map(rng.choice, parts))


@pytest.mark.parametrize("seed", range(SCALE))
@pytest.mark.parametrize(
    ("kind", "make", "usual"),
    [
        (int, an_int, ["", "d", "02d", "05", ",", ">10,d", "#06x", "b", ".1f"]),
        (float, a_float, ["", ".2f", "08.3f", ",.2f", ".1%", ".3e", "g", ".3", "+.0f"]),
        (str, lambda rng: "".join(rng.choices("aé语😀-", k=rng.randrange(15))), ["", "10", ">8s", "^9.3"]),
    ],
)
def test_format_specs_are_pythons(kind, make, usual, seed):
    rng = random.Random(seed)
    routines = {spec: formatter(spec, kind) for spec in usual}
    while len(routines) < 40:
        if routine := formatter(spec := a_spec(rng, kind), kind):
            routines[spec] = routine
    call = Caller(*routines.values())
    with Tally(0.3) as tally:
        for spec, routine in routines.items():
            for value in (make(rng) for _ in range(500)):
                tally.check(call.text(routine, value), format(value, spec).encode(), value, spec)


@pytest.mark.parametrize(
    ("spec", "kind"), [("d", float), (".2d", int), ("n", int), ("+", str), ("010,", int)]
)
def test_a_wrong_or_rare_spec_is_left_to_python(spec, kind):
    assert formatter(spec, kind) is None
