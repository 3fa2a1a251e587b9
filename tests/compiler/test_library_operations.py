"""Dates, statistics, heaps and other parts of the standard library give what CPython gives, or fall back."""

import random
import time
from datetime import datetime, timedelta, timezone

import pytest

from tests.compiler.evaluation import Compiled
from tests.compiler.text.fenced import SCALE, Tally, mutated
from tests.compiler.text.test_numbers import a_float, an_everyday_float

SOURCE = """
import bisect, heapq, math, os, statistics
from datetime import UTC, date, datetime, timedelta
START, DAY, GAP = datetime(2020, 2, 29, 12), date(2001, 1, 1), timedelta(minutes=-30)

def drained(heap):
    return [heapq.heappop(heap) for _ in range(len(heap))]

def f(s, t, n):
    {}
    return {}
"""
FORMATS = [
    "%Y-%m-%d %H:%M:%S.%f",
    "%d/%b/%Y:%H:%M:%S %z",
    "%A, %B %d %y %I:%M %p",
    "%Y%m%d%H%M",
    "%a %m/%d/%Y",
    "%H:%M",
]
DATES = [
    "a.year, a.month, a.day, a.hour, a.minute, a.second, a.microsecond, a.weekday(), a.isoweekday()",
    "str(a), a.isoformat(), a.date().isoformat(), f'{a:%F %T %y %w %a %A %b %B %%} {a.date()}'",
    "a < b, a == b, (gap := a - b).days, gap.seconds, gap.microseconds, gap.total_seconds()",
    "a - b > GAP, bool(a - b), a.toordinal(), (a.date() - DAY).days, a.timestamp()",
    "str(a + timedelta(n, hours=n)), str(GAP + a.date()), str(a.date() - GAP), datetime(9, 2, n + 5).day",
    "str(a.replace(minute=0, microsecond=n + 4)), str(a.date().replace(day=1, year=2001))",
    "START <= a, str(date.fromisoformat(s[:10])), str(date(a.year, a.month, a.day + n % 2))",
    "str(datetime.fromtimestamp(int(x := abs(a.timestamp())))), str(datetime.fromtimestamp(x / 3, UTC))",
    "(START + GAP).hour, DAY.year, GAP.total_seconds(), str(DAY), (START if n else a).isoformat(), not GAP",
]
NUMBERS = [
    "math.fsum(v), statistics.fmean(v), statistics.mean(v)",
    "statistics.median(v), statistics.median_low(v), statistics.median_high(x for x in v)",
    "heapq.nlargest(n + 4, v), heapq.nsmallest(2, v, key=abs), heapq.nlargest(1, v, lambda x: x > 0)",
    "heapq.heapify(v), v[:], heapq.heappush(v, n), heapq.heappushpop(v, 1), heapq.heapreplace(v, 2)"
    ", drained(v)",
    "bisect.bisect(v, n), bisect.bisect_left(w := sorted(v), v[0]), bisect.insort(w, 1.0), w",
    "dict(a=n, c=v)",
    "math.hypot(n, sum(v)), math.dist(v, v[::-1]), math.dist((n, 2.5), [1, len(v)])",
]


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def a_moment(rng, zone):
    year = rng.choice([1900, 1969, 2000, 2023, 2024, 2024, rng.randrange(1, 9999)])
    unit = rng.choice([10**6, 10**6, 1000, 1])
    within = timedelta(
        rng.choice([0, 58, 59, 364, rng.randrange(365)]), 0, rng.randrange(86_400 * 10**6) // unit * unit
    )
    return datetime(year, 1, 1, tzinfo=zone) + within


def a_zone(rng):
    return timezone(timedelta(minutes=rng.choice([0, 330, -480, -30])))


def damaged(rng, text):
    return mutated(rng, text, "0123456789 :-+.TZa٣") if rng.random() < 0.2 else text


def compare(first, expression, make, most_fallen):
    rng, compiled = random.Random(expression), Compiled(SOURCE.format(first, expression))
    with Tally(most_fallen) as tally:
        for _ in range(400 * SCALE):
            compiled.compare(tally, *make(rng), rng.randrange(-4, 9))


@pytest.mark.parametrize("form", FORMATS)
def test_strptime(form):
    def make(rng):
        text = a_moment(rng, a_zone(rng)).strftime(form)
        return damaged(rng, text.replace("/0", rng.choice(["/", "/0"]))), ""

    compare("pass", f"str(datetime.strptime(s, {form!r}))", make, 0.3)


@pytest.mark.parametrize("expression", DATES, ids=lambda text: text[:30])
def test_dates(expression):
    def make(rng):
        zones = [a_zone(rng), a_zone(rng)] if rng.random() < 0.25 else [None, None]
        first, second = (a_moment(rng, zone).isoformat(rng.choice("T ")) for zone in zones)
        return damaged(rng, first.replace("+00:00", "Z")), rng.choice([first, second])

    compare("a, b = datetime.fromisoformat(s), datetime.fromisoformat(t)", expression, make, 0.65)


@pytest.mark.parametrize("expression", NUMBERS, ids=lambda text: text[:30])
def test_lists_of_numbers(expression):
    def make(rng):
        kinds = [
            lambda rng: rng.randrange(5),
            lambda rng: rng.choice([1, 1.0, -0.0, 0.1, 2.0**53]),
            an_everyday_float,
        ]
        number = rng.choice([*kinds * 3, a_float, lambda rng: rng.uniform(1, 2)])
        return " ".join(repr(number(rng)) for _ in range(rng.choice([0, *range(1, 30)]))), ""

    compare("v = [int(x) if x.isdigit() else float(x) for x in s.split()]", expression, make, 0.4)


def test_a_set_takes_in_another():
    compare("a = b = set(s); a |= set(t)", "sorted(b)", lambda rng: ("abc", rng.choice("axé")), 0)


def test_rows_are_turned_into_columns():
    first = "a, b, c = zip(*[(w, len(w), n / 2) for w in s.split()]); z = zip(*[(1, 2)]); d, e = z"
    compare(
        first, "a, b, c, d, e, list(zip(*enumerate(s)))", lambda rng: ("a bc " * rng.randrange(9), ""), 0.2
    )
    compare("z = zip(*[(n, 2)]); d, e = z; d, e = z", "d", lambda rng: ("", ""), 1)


def test_paths():
    def make(rng):
        return "".join(rng.choices("/..aé", k=rng.randrange(7))), ""

    compare("pass", "os.path.basename(s), os.path.dirname(s), os.path.splitext(s)", make, 0)
