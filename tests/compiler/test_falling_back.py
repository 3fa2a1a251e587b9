"""What compiled code leaves to the interpreter is done once, in order, and leaves no other trace."""

import pytest

from mloop.core.batch import BATCH_ROWS
from mloop.languages.python.records import RecordMapper
from tests.compiler.harness import compare_mapper, compare_reducer, define, items, lines, outcome_of


def mapper_in(source):
    scope = define("import mloop\n" + source)
    return scope, scope["mapper"]


def test_a_record_that_falls_back_halfway_has_its_yields_and_counts_undone():
    _, mapper = mapper_in("""
def mapper(key, n):
    yield "before", [n]
    mloop.increment("calls")
    mloop.increment(f"parity {n % 2}", n % 5)
    yield "square", n * n
""")
    found = compare_mapper(mapper, items([3, 2**40, 5, 2**41, 2**42, 7]))
    assert (found.compiled, found.outcome.counters["calls"]) == (3, 6)


def test_an_error_has_the_interpreters_traceback():
    _, mapper = mapper_in("def mapper(key, line):\n    yield key, 10 // int(line)")
    found = compare_mapper(mapper, lines(["5", "0", "x", "2"]))
    assert "ZeroDivisionError" in found.outcome.pairs
    assert "invalid literal" in found.outcome.pairs


@pytest.mark.parametrize(
    "pair", ["[key], 1", "float('nan') * key, 1", "'ab'", "key, 1, 2", "key, (i for i in [key])"]
)
def test_a_bad_pair_is_the_interpreters_error(pair):
    _, mapper = mapper_in(f"def mapper(key, n):\n    yield {pair}")
    assert compare_mapper(mapper, items([1, 2])).outcome.pairs.count("failed") == 2


def test_effects_in_a_rare_branch_happen_once_and_in_order(capsys):
    _, mapper = mapper_in("def mapper(key, n):\n    yield n, 1\n    if n < 0:\n        print(n)")
    found = compare_mapper(mapper, items([1, -2, 3, -4]))
    assert capsys.readouterr().out.split() == ["-2", "-4"] * 2
    assert {(obstacle.line, obstacle.construct) for obstacle in found.obstacles} == {(5, "print()")}


CHANGES = [
    "self.scale = 7",
    "self.table['k'] = 7",
    "self.table['new'] = 7",
    "self.rows[1][0] = 7",
    "alias = self.rows; alias.append([7])",
    "self.seen.add(2)",
    "type(self).shared = 7",
    "self.helper = lambda: 7",
    "del self.scale",
]


@pytest.mark.parametrize("change", CHANGES)
def test_what_the_interpreter_changes_is_seen_by_the_next_record(change):
    _, mapper = mapper_in(f"""
class mapper:
    scale = 3
    def __init__(self):
        type(self).shared = 1
        self.scale, self.table, self.rows, self.seen = 1, {{"k": 1}}, [[1], [1]], {{1}}
    def helper(self):
        return 1
    def __call__(self, key, n):
        if n == 0:
            exec({change!r})
        yield n * self.scale * self.shared, (self.table["k"], len(self.table), self.rows[-1][0])
        yield n in self.seen, self.helper()
""")
    assert compare_mapper(mapper, items([1, 2, 0, 1, 2])).compiled == 2


@pytest.mark.parametrize(
    "change",
    [
        "helper.__kwdefaults__['by'] = 7",
        "getattr(bound, 'keywords')['by'] = 7",
        "Scale.__call__ = lambda self: 7",
        "scale.__class__ = Other",
    ],
)
def test_a_callee_that_the_interpreter_changes_is_seen_by_the_next_record(change):
    source = f"""
import functools
def helper(*, by=1):
    return by
class Scale:
    def __call__(self):
        return 1
class Other:
    __call__ = Scale.__call__
bound, scale = functools.partial(helper, by=2), Scale()
def change():
    {change}
def mapper(key, n):
    if n == 0:
        eval("change()")
    yield helper(), (bound(), scale(), isinstance(scale, Scale))
"""
    assert both_ways(source, [items([1, 0, 2])]) == 1


def both_ways(source, chunks):
    """Compare a mapper that changes its module, which is made anew for each way. Count its compiled calls."""

    def run(compiles):
        return outcome_of(lambda: RecordMapper(define(source)["mapper"]).map(iter(chunks)), compiles, None)

    (expected, _, _), (found, compiled, _) = run(False), run(True)
    assert found == expected
    return compiled


def test_a_large_table_that_changes_while_other_code_runs_is_read_again():
    source = """
TABLE = list(range(20_000))
def mapper(key, n):
    if isinstance(n, str):
        TABLE[1] = -1
    yield key, TABLE[key]
"""
    assert both_ways(source, [items([1, 1]), items(["change"]), items([1, 1])]) == 4


@pytest.mark.parametrize(
    "test", ["a is b", "a is not b", "a is a[:]", "n is n", "TABLE.get(n) is ROW", "[a][0] is a", "d is d"]
)
def test_an_object_is_itself(test):
    _, mapper = mapper_in(f"""
ROW = [1]
TABLE = {{1: ROW, 2: [1]}}
def mapper(key, n):
    a = b = [n]
    d = {{n: n}}
    yield key, {test}
""")
    compare_mapper(mapper, items([1, 2]))


@pytest.mark.parametrize("owner", ["Settings", "local"])
def test_an_attribute_that_is_not_where_it_seems_keeps_its_value(owner):
    _, mapper = mapper_in(f"""
import threading
class Meta(type):
    size = property(lambda kind: 5)
class Settings(metaclass=Meta):
    size = 1
class Local(threading.local):
    size = 1
local = Local()
local.size = 5
def mapper(key, n):
    yield key, {owner}.size
""")
    assert compare_mapper(mapper, items([1])).outcome.pairs == "[(0, 5)]"


def test_an_instance_that_outlives_the_task_is_not_changed_by_compiled_code():
    _, mapper = mapper_in("""
class mapper:
    def __init__(self):
        self.count = 0
    def __call__(self, key, n):
        self.count += n
        yield key, self.count
""")
    found = compare_mapper(mapper(), items([1, 2, -3]))
    assert (found.compiled, [each.construct for each in found.obstacles]) == (
        0,
        ["assigning to the attribute count of a mapper"],
    )


def test_a_rebound_builtin_and_a_subclass_keep_their_meaning():
    _, mapper = mapper_in("""
class Odd(int):
    def __add__(self, other):
        return 0
ODD = Odd(3)
def len(given):
    return -1
def mapper(key, n):
    yield len([n]), n if n else ODD + 1
""")
    assert compare_mapper(mapper, items([1, 0])).outcome.pairs == "[(-1, 1), (-1, 0)]"


def test_a_function_whose_file_has_changed_is_not_compiled_from_the_new_text():
    import linecache

    _, mapper = mapper_in("def mapper(key, n):\n    yield key, n + 1")
    text = linecache.cache[mapper.__code__.co_filename][2]
    text[-1] = text[-1].replace("1", "2")
    assert compare_mapper(mapper, items([1])).compiled == 0


def test_lambdas_on_one_line_are_told_apart():
    _, mapper = mapper_in(
        "a, b = lambda n: n + 1, lambda n: (lambda m: m * 3)(n)\nmapper = lambda k, n: [(a(n), b(n))]"
    )
    assert compare_mapper(mapper, items([4])).compiled == 1


def test_output_of_any_size_comes_whole_and_in_order():
    _, mapper = mapper_in(
        "def mapper(key, n):\n    for i in range(n):\n        yield key, 'x' * 900 if n == 20_000 else i"
    )
    found = compare_mapper(mapper, items([3, BATCH_ROWS + 1, 2, 20_000, 1]))
    assert found.compiled == 4


def test_endless_recursion_is_pythons_error():
    _, mapper = mapper_in(
        "def down(n):\n    return down(n - 1) if n else 0\ndef mapper(key, n):\n    yield key, down(n)"
    )
    found = compare_mapper(mapper, items([50, 400]))
    assert found.compiled == 1


def test_a_reducer_that_falls_back_reads_its_values_from_the_start():
    reducer = define("def reducer(key, values):\n    yield key, next(values)\n    yield key, sum(values)")[
        "reducer"
    ]
    found = compare_reducer(reducer, {"a": [1, 2], "b": [1, 2**62, 2**62], "c": [5]})
    assert found.compiled == 2


def test_helpers_that_multiply_when_written_out_are_left_to_the_interpreter():
    helpers = "".join(f"def f{i + 1}(n):\n    return f{i}(n) + f{i}(n + 1)\n" for i in range(14))
    _, mapper = mapper_in(f"def f0(n):\n    return n\n{helpers}def mapper(key, n):\n    yield key, f14(n)")
    (obstacle,) = compare_mapper(mapper, items([1])).obstacles
    assert obstacle.construct.startswith("so much code")
