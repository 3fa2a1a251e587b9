"""JSON and CSV, against Python's own modules."""

import csv
import ctypes
import io
import json
import random
import struct

import pytest

from mloop.compiler.text import json as native_json
from mloop.compiler.text.csv import fields
from mloop.compiler.text.json import (
    first,
    float_of,
    following,
    int_of,
    is_empty,
    kind,
    member,
    parse,
    size,
    text_of,
    value_of,
)
from mloop.compiler.text.json_output import quoted
from mloop.formats import jsonl
from mloop.native.primitives import allocate, f64, i64
from mloop.native.routines import native
from tests.compiler.text.fenced import FELL_BACK, SCALE, Caller, Tally, mutated
from tests.compiler.text.test_numbers import a_float, an_int

LETTERS = 'aaaabc  /"\\\n\t\x00\x1f\x7fé語😀\u2028'
PIECES = [
    *'{}[]",:\\ \n\t\r\x0b\x00-+.0019eEuf\xa0\ufeff',
    "\\u",
    "\\u00E9",
    "\\ud83d",
    "\\/",
    "null",
    "NaN",
    "[]",
    "-I",
]
NAMES = ["", "a", "id", "é", "customer", "customer_id", "customer_no", "customes", 'say "hi"']


@native
def describe(node: int, at: int) -> int:
    """Write a node as its kind and two more words, followed by its contents."""
    i64[at] = kind(node)
    if kind(node) == native_json.INT:
        i64[at + 8] = int_of(node)
    elif kind(node) == native_json.FLOAT:
        f64[at + 8] = float_of(node)
    elif kind(node) == native_json.STRING:
        i64[at + 8], i64[at + 16] = text_of(node)
    elif kind(node) >= native_json.ARRAY:
        i64[at + 8], item = 0 if is_empty(node) else size(node), first(node)
        at += 24
        while item:
            at = describe(item, at)
            if kind(node) == native_json.OBJECT:
                at = describe(value_of(item), at)
            item = following(item)
        return at
    return at + 24


@native
def load(text: int, length: int, name: int, name_size: int, whole: bool) -> tuple[int, int]:
    """Describe a document or one of its members. The size is -1 if it is not valid, and 0 for no member."""
    node, ok = parse(text, length)
    if not ok:
        return 0, -1
    node = node if whole else member(node, name, name_size)
    made = allocate(24 * length)
    return made, describe(node, made) - made if node else 0


def rebuild(entries):
    found, first_word, second_word = next(entries)
    if found == native_json.FLOAT:
        return struct.unpack("d", struct.pack("q", first_word))[0]
    if found == native_json.STRING:
        return ctypes.string_at(first_word, second_word).decode()
    if found == native_json.ARRAY:
        return [rebuild(entries) for _ in range(first_word)]
    if found == native_json.OBJECT:
        return {rebuild(entries): rebuild(entries) for _ in range(first_word)}
    return [None, False, True, first_word][found]


def loaded(call, text, name=None):
    if (found := call(load, text, name or "", name is None)) is FELL_BACK:
        return found
    if found[1] <= 0:
        return "invalid" if found[1] else "missing"
    return repr(rebuild(struct.iter_unpack("3q", ctypes.string_at(*found))))


def a_text(rng):
    return "".join(rng.choices(rng.choice([LETTERS, "abc"]), k=rng.choice([0, 1, 2, 5, 31, 32, 33, 70])))


def a_value(rng, depth):
    choice = rng.randrange(8 if depth else 4)
    if choice < 4:
        return [an_int, a_float, a_text, lambda rng: rng.choice([None, True, False, 0])][choice](rng)
    items = [a_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return items if choice < 6 else {rng.choice(NAMES): item for item in items}


def a_document(rng, value):
    layout = rng.choice([{}, {"separators": (",", ":")}, {"separators": (" ,\t", "\r\n: "), "indent": 1}])
    return rng.choice(["", "", " "]) + json.dumps(value, ensure_ascii=rng.random() < 0.5, **layout)


@pytest.fixture(scope="module")
def call():
    return Caller(load, quoted, fields)


def test_a_document_is_read_or_refused_as_json_loads_does(call):
    rng = random.Random(1)
    texts = [
        "",
        " ",
        "-",
        "-0",
        "01",
        "1.",
        "1e",
        "1E+2",
        "[1,]",
        '{"a":1,}',
        "[}",
        "{]",
        "-NaN",
        '"\\u12"',
        "1e999",
    ]
    with Tally(0.03) as tally:
        for text in texts + [a_document(rng, a_value(rng, 3)) for _ in range(8000 * SCALE)]:
            for case in (text, *(mutated(rng, text, PIECES) for _ in range(3))):
                try:
                    wanted = repr(json.loads(case))
                except json.JSONDecodeError:
                    wanted = "invalid"
                tally.check(found := loaded(call, case), wanted, case)
                # The JSONL reader tries a quicker parser first.
                try:
                    tally.check(found, repr(jsonl._parse_quickly(case)), case)
                except jsonl._INVALID:
                    continue


def test_a_member_is_the_last_of_its_name(call):
    rng = random.Random(2)
    with Tally() as tally:
        for _ in range(4000 * SCALE):
            pairs = [a_document(rng, {rng.choice(NAMES): a_value(rng, 1)}) for _ in range(rng.randrange(6))]
            text, name = "{" + ",".join(pair.strip()[1:-1] for pair in pairs) + "}", rng.choice(NAMES)
            document = json.loads(text)
            tally.check(
                loaded(call, text, name), repr(document[name]) if name in document else "missing", text
            )


@pytest.mark.parametrize(
    "text", ["[" * 5000 + "]" * 5000, "1" * 5000, "1" * 20, '"\\ud83d"', '{"a":1,"a":2}'], ids=len
)
def test_what_python_treats_specially_falls_back(call, text):
    assert loaded(call, text) is FELL_BACK


def test_a_member_that_is_not_used_is_only_checked(call):
    assert loaded(call, f'{{"a": "\\ud83d", "b": {10**30}, "c": 1}}', "c") == "1"


def test_a_string_is_quoted_as_json_dumps_does(call):
    rng = random.Random(3)
    with Tally() as tally:
        for text in [
            *map(chr, range(256)),
            "\uffff\U00010000\U0010ffff",
            *(a_text(rng) for _ in range(2000 * SCALE)),
        ]:
            tally.check(call.text(quoted, text), json.dumps(text).encode())


def split(call, line, delimiter):
    if (found := call(fields, line, ord(delimiter))) is FELL_BACK:
        return found
    items = struct.iter_unpack("2q", ctypes.string_at(found[0], 16 * found[1]))
    return [ctypes.string_at(*item).decode() for item in items]


def test_a_line_of_csv_is_split_as_csv_reader_does(call):
    rng = random.Random(4)
    with Tally() as written, Tally(0.5) as damaged:
        for _ in range(6000 * SCALE):
            delimiter, file = rng.choice(",,\t; "), io.StringIO()
            row = [a_text(rng).replace("c", rng.choice("c,")) for _ in range(rng.randrange(6))]
            csv.writer(file, delimiter=delimiter, quoting=rng.choice([0, 0, csv.QUOTE_ALL])).writerow(row)
            line = file.getvalue()[: rng.choice([None, -2])]
            written.check(split(call, line, delimiter), row, line)
            line = mutated(rng, line, '",\r\n a')
            try:
                wanted = next(csv.reader([line], delimiter=delimiter))
            except csv.Error:
                wanted = FELL_BACK
            damaged.check(split(call, line, delimiter), wanted, line)
