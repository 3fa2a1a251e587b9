"""Each construct gives what the interpreter does, and does run as native code."""

# ruff: noqa: E501

import pytest

from tests.compiler.harness import compare_mapper, compare_reducer, define, items

PREAMBLE = """
import enum, itertools, json, logging, os, operator, statistics, unicodedata, mloop
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from datetime import date
from functools import cache, partial, reduce
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlparse, urlsplit
LOG, Level = logging.getLogger("constructs"), enum.Enum("Level", "LOW HIGH")
Pair = namedtuple("Pair", "left right", defaults=[0])
class Span(NamedTuple):
    start: int
    stop: int = 9
    def size(self):
        return self.stop - self.start
@dataclass(frozen=True, slots=True)
class Point:
    x: float
    y: float = 0.5
    @classmethod
    def of(cls, n):
        return cls(n, y=-n)
@dataclass
class Bag:
    name: str
    items: list = field(default_factory=list)
    def __post_init__(self):
        self.name = self.name.upper()
    def __len__(self):
        return len(self.items)
class Node:
    below = None
    def __init__(self, value):
        self.value = value
    @property
    def total(self):
        return self.value + (self.below.total if self.below else 0)
@cache
def initial(word):
    return word[:1], len(word)
NAMES = {1: "one", 2: "two", 7: None, "k": (1, 2.5)}
NESTED = {"a": [1, 2], "b": [], "c": [3]}
PRIMES = {2, 3, 5, 7}
GRID = [[1, 2, 3], [4, 5, 6]]
LIMITS = namedtuple("Limits", "low high")(2, 8)
def scale(x, by=2, *more, plus=0):
    return x * by + plus + len(more)
FOURFOLD = partial(scale, by=4)
def evens(limit):
    for i in range(limit):
        if i % 2 == 0:
            yield i
    yield -1
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
def place(board, size):
    if len(board) == size:
        return 1
    return sum(place((*board, r), size) for r in range(size)
               if all(abs(q - r) not in (0, gap) for gap, q in enumerate(reversed(board), 1)))
"""
NUMBERS = [0, 1, 2, 3, 7, 10, -4, 12]

EXPRESSIONS = """
n + 1, n - 2.5, n * n, -n, +n, ~n, abs(n), n / 4, n // 3, n % -3, n ** 2, n ** 3, divmod(n, 5)
n // 0.7, n % 0.7, (n / 3) ** 2, 2.0 ** n, round(n / 4), round(n / 7, 2), int(n / 3), float(n), bool(n)
n << 3, n >> 1, n & 6, n | 8, n ^ 5, n.bit_length(), pow(n, 5, 7), (n > 1) + True, (n > 1) & (n < 5)
0 < n <= 7, n == 2.0, n != 3, n is None, not n, n and "yes", n or None, "big" if n > 5 else n
n in (1, 2, None), n not in [3, 7], n in {0, 10}, n in PRIMES, n in range(1, 9, 2), (n, 1) < (3, 0)
NAMES.get(n), NAMES.get(n, "other"), n in NAMES, NAMES["k"], len(NAMES), GRID[n % 2][n % 3], LIMITS.high - n
[len(NESTED[k]) + n for k in NESTED], sum(sum(v) for v in NESTED.values())
scale(n), scale(n, 3), scale(n, plus=0.5), scale(n, 1, 2, 3), (lambda a, b=n: a - b)(1), FOURFOLD(n)
list(evens(n)), sum(evens(n)), next(evens(n)), next((i for i in range(n) if i > 2), None)
[i * j for i in range(n) if i % 2 for j in (1, 2.5)], {i % 3: i for i in range(n)}, len({i % 3 for i in range(n)})
sum(i / 10 for i in range(n)), sum([1, 2.5, n]), sum([], n), any(i > 5 for i in range(n)), all([n, 1])
min(n, 3), max(n, 2.0), max(range(n), default=None), min([3, n, -n], key=abs), max(1, n, 5), min((n, 1), (2, 0))
sorted([5, n, 2.0, -n]), sorted(range(n * 5), key=lambda i: i % 7, reverse=True), sorted({n, 3, 1})
list(zip(range(n), "abc", [1.5, 2, 3])), list(enumerate(reversed(range(n)), 1)), list(map(scale, range(n)))
list(filter(None, range(n))), reduce(operator.add, range(n), 5), list(itertools.pairwise(range(n)))
list(itertools.combinations(range(n), 2)), list(itertools.chain(range(n), [None])), list(itertools.islice(evens(n), 2))
[1, 2, 3, 4][n:], [1, 2, 3, 4][:-n], list(range(9))[n::-2], (1, "a", None)[n % 3], (1, 2, 3)[1:], [n] * n + [1]
[*range(n), 0], (*[n], 1), tuple(range(n)), [n, 2].index(2), [n, 2].count(2), [n] == [2], [n, 1] < [2]
{"a": n, "b": [n, None]}, {"a": 1, "b": 2}.get("ab"[n % 2]), list({"a": n, "b": 0.5}.items()), dict([(n, 1)])
Counter(i % 3 for i in range(n)).most_common(2), Counter([n, 2])[2], list(dict.fromkeys([n, 1, n]))
sorted({n, 1} | {2}), sorted({n, 1} & {1.0, 2, 3}), sorted({n, 1} - {2}), {n} == {2}, {n}.issubset(PRIMES)
{"z": 0, **{"a": n, "z": 1}, "b": [n], **{i: i for i in range(n)}, **NESTED, "a": None}, {**NESTED}
Counter(i % 3 for i in range(n)), [Counter("aba" * n)]
Counter(range(n)) + Counter({1: -1, 2: 0.5, 9: n, 0: 2}), Counter({n: -1}) + Counter()
isinstance(n, int), isinstance(n or None, (str, float)), type(n / 1) is float, isinstance(n, int | None)
Pair(n).right, Pair(*[n, "a"])[1], tuple(Pair(right=n, left=None)), Span(n).size(), Span(n) < (3, 0), len(Span(n)), Span(*range(1 + n % 2)).stop
[a + b for a, b in sorted({Span(n, 1), Span(2)})], json.dumps(Pair(n, [Span(1)])), isinstance(Pair(n), tuple), type(Span(n)) is Span
Point(n).y, Point.of(n).y, max([Point(1), Point(n, 2)], key=operator.attrgetter("x")).y, Bag("a", [n]).name, bool(Bag("b")), Node(n).total
initial("ab" * n), initial(word=str(n)), scale(**{"x": n, "plus": 2}), "{a}{b}".format(b=1, **{"a": n}), unicodedata.normalize("NFKD", str(n))
max(*[n, 3, 5]), scale(*[n] * (1 + n % 2)), date(*map(int, f"2020-1-{n % 5 + 1}".split("-"))).day, list(itertools.chain(*[[n], [2]]))
list(zip(*[[n, 1, 2], [3.5, 4]])), [sum(column) for column in zip(*GRID)], [" ".join(g) for g in zip(*["a b c d".split()[i:] for i in range(n % 3 + 1)])]
[(k, list(g)) for k, g in itertools.groupby(range(n), lambda i: i // 3)], [k for k, _ in itertools.groupby("aab" * n)], [next(g) for _, g in itertools.groupby([1, 1.0, n])]
list(itertools.accumulate(range(n))), list(itertools.accumulate([3, n, 1], max)), list(itertools.chain.from_iterable(GRID)), Counter([n, 1]).total()
statistics.variance([n, 1, 4]), statistics.pvariance([n / 7, 0.1, 5]), statistics.stdev([n, 2.5]), statistics.pstdev([n]), statistics.mode([1, n, 2, 2.0])
sorted({n, 1} ^ {2, 1}), {n} <= PRIMES, {n, 2} >= {2}, sorted({n, 1}.intersection([1.0, 3])), sorted({n}.union("a" * 0)), sorted({n, 1}.difference([1]))
sorted({n: 1, 2: 0}.keys() & {2.0: 1, 3: 1}.keys()), sorted({n: 1}.keys() - NAMES.keys()), sorted(set.intersection(*[{n, 1}, {1, 2}]))
json.dumps({"é": n, "a": ['\\\\"é', "\\n"]}, ensure_ascii=False, separators=(",", ":"), sort_keys=True), json.dumps({n: 1, 5: 2}, sort_keys=True)
tuple(urlparse(f"HTTP://me@Host:80/a/{n}?x=1#y?")), urlsplit(f"//A/{n}").hostname, urlsplit(f"/a:{n}").path, parse_qs(f"a={n}&b=&a=%41+b&c"), unquote(f"%2f{n}")
Pair(n)._replace(right="a").right, Span(n)._asdict(), Level.HIGH.value + n, Level.LOW.name, LOG.debug("%s", n)
os.getenv("MLOOP_COMPILE"), os.environ.get("NO SUCH NAME", n), os.environ["MLOOP_COMPILE"], "NO SUCH NAME" in os.environ
list(set(range(0, n * 9, 3)) & set(range(50, 0, -2))), list(set("abcdefg").intersection("gfa" * n)), list(itertools.starmap(scale, [[n, 1], [2]]))
list((Counter([n, 1, 1]) - Counter({1: 1, 5: -2})).items()), list((Counter([n, 1, 1]) & Counter({1: 2.0, 2: 1})).items()), {"a": 1, "b": 2} | {"a": n}
list(itertools.product(range(n % 3), repeat=2)), list(itertools.islice(range(n), 2, None)), json.dumps('a"é\\x7f'[: n % 5] + "b" * 3 * n)
fibonacci(n), place((), n % 7), mloop.task().params["size"] + n, mloop.task().params.get("other", 1)
"""

STATEMENTS = """
total = 0
while total < n:
    total += 1.5
    if total > 8:
        break
else:
    yield "ended", total
yield n, total
--
first, *middle, last = range(abs(n) + 2)
(a, b), c = [first, last], middle
a, b = b, a
yield (a, b), c
--
for i in range(n):
    if i % 2:
        continue
    found = i
if n > 0:
    yield n, found
--
try:
    value = 12 // (n - 2) + [1, 2, 3][n] + {0: 1, 3: 2}[n]
except ZeroDivisionError:
    value = "zero"
except (IndexError, KeyError) as error:
    mloop.increment("missing")
    return
else:
    mloop.increment("sum", value)
yield n, value
--
try:
    assert n != 1, "one"
    if n > 5:
        raise ValueError("big")
except Exception:
    mloop.increment("odd" if n % 2 else "even", n)
yield n, None
--
stack = [n]
stack.append("x")
stack += [None, 2.5]
stack.insert(1, (n, n))
stack.extend(stack)
stack[0] = stack.pop()
del stack[2]
stack.remove(None)
stack.reverse()
yield stack.pop(0), stack
--
groups = defaultdict(list)
for i in range(n * 9):
    groups[i % 11, i % 2].append(i)
groups.pop((0, 0), None)
for key, members in groups.items():
    yield key, members
--
totals = {"a": 0, "b": 0}
for i in range(n):
    totals["ab"[i % 2]] += i / 2
yield n, totals
totals["a"] = None
yield n, totals
--
grown = {"a": n}
grown["b"] = grown.setdefault("c", 2)
yield n, grown
--
count, used = 0, set()
def search(depth):
    nonlocal count
    if depth == n % 5:
        count += 1
        return
    for choice in range(4):
        if choice not in used:
            used.add(choice)
            search(depth + 1)
            used.remove(choice)
search(0)
yield n, count
--
if (half := n // 2) > 1 or not n:
    yield from ((half, i) for i in evens(half))
--
import math as m
from operator import itemgetter
yield n, sorted([(n, 1), (2, 0)], key=itemgetter(1))
--
return [(n, 1), [n, 2]] if n else None
--
chain, bag = None, Bag("b")
for i in range(n):
    node = Node(i)
    node.below, chain = chain, node
    node.value *= 1.5
    bag.items += [i]
yield n, (chain and chain.total, len(bag), chain is None)
--
for subject in (n, str(n), [n, 2, 3], (n,), {"a": n}, None, Point(n), json.loads('{"a": [1, 2]}')):
    match subject:
        case 0 | 1 | "2" as small:
            yield "small", small
        case int(k) if k > 5:
            yield "large", k
        case [first, *rest, 3] | (first, *rest):
            yield first, rest
        case {"a": 3 | 7} | None:
            yield "known", None
        case {"a": [_, last]} | Point(x=last):
            yield "last", last
        case _:
            yield "other", n
--
def guarded(k):
    try:
        return 6 // k
    finally:
        steps.append("left")
steps = []
for i in range(5):
    try:
        try:
            if i == n:
                break
            if i == 1:
                continue
            steps.append(guarded(i))
        finally:
            steps.append(i)
    except ZeroDivisionError as error:
        if n > 99:
            print(error)
yield n, steps
--
window, queue = deque(maxlen=3), deque([n])
for i in range(n):
    window.append(i)
    queue.extend([queue.popleft() + 1, i])
    yield tuple(window), (window[0], window[-1], 2 in window, len(queue))
yield queue.pop(), bool(queue)
--
event = json.loads('{"a": 1, "b": [1.5, {"c": null}], "d": "x"}')
same, before = event, event["a"]
event["a"] += n
event["new"] = event.pop("d") + "y"
yield before, json.dumps(same)
--
items = list(range(6))
items[n:3] = ["a", None]
del items[-n:]
items[:0] = items
yield n, items
--
table = defaultdict(lambda: defaultdict(lambda: [0, 0.5]))
for i in range(n):
    table[i % 2][i % 3][0] += i
yield n, [(k, list(inner), inner[0]) for k, inner in table.items()]
--
counts, members = Counter({1: 2, 3: 1}), {n, 1, 2, 3}
same = members
counts += Counter({n: -1})
members &= {1.0, 2, 7}
members -= {2}
yield n, (list(counts.items()), sorted(same))
counts.clear()
yield n, len(counts)
"""


def mapper_of(body):
    indented = "".join(f"    {line}\n" for line in body.strip().splitlines())
    return define(f"{PREAMBLE}\ndef mapper(key, n):\n{indented}")["mapper"]


@pytest.mark.parametrize("line", EXPRESSIONS.strip().splitlines())
def test_expressions(line):
    mapper = mapper_of(f"yield key, ({line})")
    found = compare_mapper(mapper, items(NUMBERS), {"size": 3})
    assert "failed" not in found.outcome.pairs
    assert found.compiled == len(NUMBERS), found.obstacles


@pytest.mark.parametrize("body", STATEMENTS.split("--\n"), ids=lambda body: body.split("\n")[1][:30])
def test_statements(body):
    found = compare_mapper(mapper_of(body), items(NUMBERS))
    assert "failed" not in found.outcome.pairs
    assert found.compiled == len(NUMBERS), found.obstacles


REDUCERS = """
yield key, sum(values)
--
first = next(values)
yield key, (first, max(values, default=first))
--
values = sorted(values)
yield key, [b - a for a, b in zip(values, values[1:])]
--
for value in values:
    if value > 2:
        break
yield key, len(set(values))
"""


@pytest.mark.parametrize("body", REDUCERS.split("--\n"))
@pytest.mark.parametrize("values", [[1, 5, 2, 2], [0.1, 7.5, 1e16, -1e16, 0.2], [1, 2.5, True, 9]])
def test_reducers(body, values):
    indented = "".join(f"    {line}\n" for line in body.strip().splitlines())
    reducer = define(f"def reducer(key, values):\n{indented}")["reducer"]
    found = compare_reducer(reducer, {"a": values, ("b", 1): values[:1], None: values[::-1]})
    assert found.compiled == 3, found.obstacles
