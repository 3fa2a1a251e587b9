"""Each construct gives what the interpreter does, and does run as native code."""

# ruff: noqa: E501

import pytest

from tests.compiler.harness import compare_mapper, compare_reducer, define, items

PREAMBLE = """
import itertools, operator, mloop
from collections import Counter, defaultdict, namedtuple
from functools import partial, reduce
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
