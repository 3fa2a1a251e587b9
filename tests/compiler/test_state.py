"""A class that changes its own instance runs as native code, and a call that falls back is undone."""

import random
import textwrap

import pytest

from mloop.languages.python.records import RecordMapper
from mloop.native import machine
from tests.compiler.harness import compare_mapper, compare_reducer, define, lines, outcome_of
from tests.compiler.text.fenced import fenced_memory

CLASS = """
import heapq, json
from collections import Counter, defaultdict
SHARED = {{"a": [1]}}
class Stage:
    seen = 0
    def __init__(self):
        self.unchanged = {{"a": 1}}
        {start}
    def __call__(self, key, line):
{body}
        if line.endswith("!"):
            id(line)
        yield from ()
    def close(self):
        yield "closed", repr((vars(self), SHARED))
"""
CASES = """
self.last = None
self.seen += 1
if self.last != line[:1]:
    yield self.last, self.seen
self.last, self.late = line[:1], (line, self.seen / 2)
--
self.counts = defaultdict(int)
for word in line.split():
    self.counts[word] += self.unchanged.get(word, 2)
--
self.counts = {}
for word in line.split():
    if self.counts.pop(word, None) is None:
        self.counts[word] = line
if len(self.counts) > 12:
    yield from self.counts.items()
    self.counts.clear()
--
self.top = []
heapq.heappush(self.top, (len(line), line))
if len(self.top) > 5:
    heapq.heappop(self.top)
--
self.top = []
self.top.insert(1, line)
self.top.sort(key=len, reverse=True)
self.top = self.top[:4] if len(line) % 3 else self.top
--
self.index, self.stripes = defaultdict(list), defaultdict(Counter)
for word in line.split():
    self.index[word].append(line[-3:])
    self.stripes[word].update(line.split())
--
self.totals = {}
entry = self.totals.setdefault(line[:2], {"count": 0, "lines": [line]})
entry["count"] += 0.5
entry["lines"][0] = line
--
self.words = set()
for word in line.split():
    if word not in self.words:
        self.words.add(word)
        yield word, len(self.words)
--
self.groups = {"short": [], "long": []}
self.groups["long"].append(len(line))
--
pass
if line == "never":
    self.later = 0
self.first = self.later = 1
--
self.counts = Counter()
self.counts[json.loads(json.dumps({"word": line[:2]}))["word"]] += 1
"""
# What native code could not give back as it was.
LEFT_TO_PYTHON = """
self.one = self.other = []
self.one.append(len(self.other))
--
self.own = SHARED["a"]
self.own[0] = len(line)
yield 0, SHARED["a"][0]
self.own[0] = 1
--
self.lists = []
self.lists.append(SHARED["a"])
yield 0, self.lists[0] == self.lists[-1]
--
self.words = set()
self.words.update(line.split())
self.words.discard("a")
yield 0, list(self.words)
--
self.counts = {"a": 0}; self.same = (self.counts,)
self.counts["a"] += 1
yield 0, self.same[0]["a"]
--
self.items = []
self.items.append(self.items if len(line) == 5 else tuple(line[:2]))
--
self.total = 2**62
self.total += len(line) << 54
--
self.rows = []
self.rows.append(row := [line])
self.last = row
self.rows[0].append(1)
--
self.count = 0; self.same = vars(self)
self.count += 1
yield 0, self.same["count"]
--
self.missing = float("nan"); self.items = []
self.items.append(self.missing)
if line.endswith("!"):
    yield id(line) * 0, self.items.count(self.missing)
"""


def stage_of(case):
    start, body = case.strip().split("\n", 1)
    return define(CLASS.format(start=start, body=textwrap.indent(body, " " * 8)))["Stage"]


def some_lines():
    rng = random.Random(3)
    words = ["a", "é", "語", "a longer word".replace(" ", "_") * 3, *(f"w{n}" for n in range(40))]
    return [" ".join(rng.choices(words, k=rng.randrange(7))) + "!" * (n % 25 == 7) for n in range(200)]


@pytest.mark.parametrize("case", CASES.split("--\n"))
def test_an_instance_ends_as_the_interpreter_leaves_it(case, monkeypatch):
    monkeypatch.setattr(machine, "_memory", fenced_memory)
    found = compare_mapper(stage_of(case), lines(some_lines()))
    assert "failed" not in found.outcome.pairs
    assert found.compiled == 192, found.obstacles


@pytest.mark.parametrize("case", LEFT_TO_PYTHON.split("--\n"))
def test_shared_or_unusual_attributes_stay_right(case):
    stage = stage_of(case)
    assert "failed" not in compare_mapper(stage, lines(some_lines())).outcome.pairs


@pytest.mark.parametrize("kept", ["line * 200", "[line * 200]"])
def test_memory_that_fills_up_is_given_back(kept):
    stage = stage_of(f"self.latest = {{}}\nself.latest[len(line)] = {kept}\nself.seen += 1")
    texts = ["a" * (200 + n % 3) for n in range(8000)]
    found = compare_mapper(stage, lines(texts))
    assert 7990 < found.compiled < 8000


def test_many_attributes_are_found_together():
    start = "; ".join(f"self.a{n}, self.b{n} = 0, []" for n in range(20))
    body = "\n".join(f"self.a{n} += {n}; self.b{n}.append(line)" for n in range(20))
    assert compare_mapper(stage_of(f"{start}\n{body}"), lines(["a", "b"])).compiled == 2


def test_a_reducer_keeps_its_instance_too():
    stage = define("""
        class Best:
            best = (0, None)
            def __call__(self, key, values):
                self.best = max(self.best, (sum(values), key))
            def close(self):
                yield self.best
    """)["Best"]
    found = compare_reducer(stage, {"a": [1, 2], "b": [7], "c": [3]})
    assert (found.compiled, found.outcome.pairs) == (3, "[(7, 'b')]")


SHARING = """
import contextvars, threading, weakref, mloop, numpy
from collections import Counter
SHARED, BOX, STOP = {{}}, [], threading.Event()
ARRAY, VARIABLE = numpy.empty(1, object), contextvars.ContextVar("latest")
class Other:
    pass
class Stage:
    inherited = {{}}
    def __init__(self):
        {start}
    def __call__(self, key, line):
        if line == "b":
            id(line)
            {later}
        {own}[line] = key
        yield line, 1
    def wait(self):
        STOP.wait()
def look():
    return len({seen})
"""


@pytest.mark.parametrize(
    ("start", "own", "seen"),
    [
        ("self.names = SHARED", "self.names", "SHARED"),
        ("pass", "self.inherited", "Stage.inherited"),
        ("self.names = self.inherited", "self.names", "Stage.inherited"),
        ("self.names = {'a': {}}; BOX.append(self.names['a'])", "self.names['a']", "BOX[-1]"),
        ("self.names = ({},); BOX.append(self.names)", "self.names[0]", "BOX[-1][0]"),
        ("self.names = {}; BOX.append(self.names.keys())", "self.names", "BOX[-1]"),
        ("self.names = {}; Other.latest = self", "self.names", "Other.latest.names"),
        ("self.names = {}; BOX.append(lambda: self.names)", "self.names", "BOX[-1]()"),
        ("self.__dict__ = SHARED; self.names = {}", "self.names", "SHARED['names']"),
        (
            "self.names = {}; threading.Thread(target=self.wait, daemon=True).start()",
            "self.names",
            "threading.enumerate()[-1]._target.__self__.names",
        ),
    ],
)
def test_code_that_runs_between_calls_sees_what_the_instance_shares(start, own, seen):
    assert sizes_between_calls(start=start, later="", own=own, seen=seen) == [3, 5]


@pytest.mark.parametrize("when", ["start", "later"])
@pytest.mark.parametrize(
    ("sharing", "seen"),
    [
        ("numpy.latest = self", "numpy.latest.names"),
        ("numpy.latest = self.wait", "numpy.latest.__self__.names"),
        ("mloop.task().latest = self", "mloop.task().latest.names"),
        ("ARRAY[0] = self", "ARRAY[0].names"),
        ("VARIABLE.set(self)", "VARIABLE.get().names"),
        ("BOX.append(weakref.ref(self))", "BOX[0]().names"),
        ("BOX.append(weakref.ref(self.names))", "BOX[0]()"),
    ],
)
def test_an_instance_is_found_wherever_it_is_stored(sharing, seen, when, monkeypatch):
    monkeypatch.setattr("numpy.latest", None, raising=False)
    start, later = (sharing, "") if when == "start" else ("", sharing)
    start = f"self.names = Counter(); {start}"
    assert sizes_between_calls(start=start, later=later, own="self.names", seen=seen) == [3, 5]


def test_garbage_that_refers_to_the_instance_is_no_obstacle():
    stage = stage_of('pass\nself.seen += 1\nif line == "b":\n    id(line), self.litter()')
    stage.litter = lambda self: (loop := [self]).append(loop)
    assert compare_mapper(stage, lines("abcbd")).compiled == 3


def test_an_instance_is_compiled_again_after_a_constant_has_changed():
    stage = stage_of('pass\nself.seen += LIMIT\nif line == "b":\n    globals()["LIMIT"] = self.seen')
    scope = stage.__call__.__globals__

    def work():
        scope["LIMIT"] = 1
        return RecordMapper(stage).map(iter([lines("ab"), lines("cb"), lines("de")]))

    found, compiled, _ = outcome_of(work, True, None)
    assert (found, compiled) == (outcome_of(work, False, None)[0], 4)


def sizes_between_calls(**parts):
    scope, sizes = define(SHARING.format(**parts)), []

    def work():
        for batch in RecordMapper(scope["Stage"]).map(iter([lines("abc"), lines("de")])):
            sizes.append(scope["look"]())
            yield batch

    try:
        outcome_of(work, True, None)
    finally:
        scope["STOP"].set()
    return sizes[-2:]
