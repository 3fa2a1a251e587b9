"""Each operation on text, patterns, JSON, CSV and floats gives what CPython does, or falls back."""

import json
import random

import pytest

from mloop.compiler import types
from tests.compiler.evaluation import Compiled
from tests.compiler.text.fenced import FELL_BACK, SCALE, Tally, mutated
from tests.compiler.text.test_documents import PIECES
from tests.compiler.text.test_numbers import a_float

SOURCE = """
import csv, io, json, math, re, string
WORD, PAIR = re.compile(r"\\w+"), re.compile(r"(?P<name>[a-z]+)(?:,(?P<rest>\\S*))?")
SWAPS = str.maketrans("aé", "éb")

def f(s, t, n):
    try:
        {}
        return {}
    except json.JSONDecodeError:
        return "JSONDecodeError"
    except ValueError:
        return "ValueError"
    except (IndexError, KeyError):
        return "LookupError"
    except (TypeError, AttributeError):
        return "another type"
"""
ALPHABETS = [
    "ab",
    "ab, ",
    "ab, ",
    "aB1-_'\"\\",
    "12",
    " \t\n\r\x0b\x1ca",
    "a é語😀,",
    "a\x85\xa0\u2028\u3000、",
]

EITHER = [
    "len(s), bool(s), s[n:], s[:n], s[1:-n], s[n:n + 2]",
    "s[n]",
    "s[::-1], s[::2], s[1:n:3], s[::-2], list(s), list(reversed(s))",
    "s + t + s, t * n, n * t, t in s",
    "s.find(t), s.rfind(t), s.startswith(t), s.endswith(t), s.removeprefix(t), s.removesuffix(t)",
    "s.find(t, n), s.rfind(t, 1, n), s.count(t, n), s.startswith(t, n), s.endswith((t, t + t), 0, n)",
    "s.index(t), s.rindex(t)",
    "s.split(), s.rsplit(), s.splitlines(), s.splitlines(True)",
    "s.split(None, n), s.rsplit(maxsplit=n)",
    "s.split(t), s.split(t, n), s.rsplit(t, n), s.replace(t, s[:2]), s.replace(t, s[:2], n)",
    "s.partition(t), s.rpartition(t)",
    "t.join(s.split()), t.join((s, s)), t.join(word[1:] for word in s.split())",
    "s.strip(), s.lstrip(), s.rstrip(t), s.strip(t), s.strip(None)",
    "s.lower(), s.upper(), s.title(), s.isalpha(), s.isspace(), s.isdigit(), s.isascii()",
    "s.center(n), s.ljust(n, t), s.rjust(n), s.zfill(n)",
    "ord(t)",
    "int(t)",
    "repr(s), str([t, (n,), None, n > 0, ()])",
]
TEXT = [
    "s[n:1:-1], s[::n or 1], s.split(','), s.split(', '), s.split('é'), s.casefold(), chr(99 * n % 3000)",
    "''.join(sorted(s)), '-'.join(map(str, range(n))), s.startswith(('a', 'é')), s[-1:] in 'ab'",
    "s.translate(SWAPS), s.translate(str.maketrans('', '', string.punctuation))",
    "s.encode(), bytes(s, 'utf8').decode(), str(t.encode(), 'utf-8').encode(errors='replace')",
    "t.encode('ascii'), t.encode()[:2].decode()",
    "float(t)",
    "int(str(n) + '1', 16), int(f'{n:b}', 2), hex(n), bin(n), oct(n)",
    "f'{s}:{n:03d} {n / 7:.2f} {t!r:>9} {s:é^7.3} {n > 0} {n > 0:2} {None} {(n, t)} { {t: n} }', f''",
    "'%s|%-4s|%5.1s|%r|%d%%|%+04d|%-4i|%x|%.2f|%8.1e|%g' % (n, t, s, t, n / 2, n, n, n, n, n / 3, n * 1e5)",
    "'<%s>' % s, '%s' % [n], '%(a)s %(b)3d' % {'a': s, 'b': n}",
    "'{} {{}} {:>4} {name!r}'.format(s, n, name=t), '{1}{0}{1:.1f}'.format(s, n), format(n, '+')",
    "WORD.findall(s), PAIR.findall(s), re.findall('(a)|b*', s)",
    "re.findall(re.escape('a,') + '|B', s, re.I | re.A)",
    "[(m[1], m.group('rest', 1), m.span(), m.start(2), m.end('name')) for m in list(PAIR.finditer(s))]",
    "m and (m.groups(), m.groups(''), m.groupdict()) if (m := PAIR.search(s)) is not None else 0",
    "PAIR.match(s).group(0)",
    "bool(re.match('a', s)), re.fullmatch('[ab]*', s) is None, WORD.search(s, abs(n)) == None",
    "re.split(r'\\s*', s), PAIR.split(s), WORD.split(s, maxsplit=n)",
    "re.sub('[^a-z]', '', s), re.sub('b*', '-', s, count=n)",
    "PAIR.sub(r'\\2\\n\\g<name>\\g<0>', s), WORD.sub(t, s)",
    "WORD.sub(lambda m: m.group().upper(), s), re.sub(rb'\\W', b'.', s.encode())",
    "next(csv.reader(io.StringIO(s), quotechar='\"'))",
    "next(csv.reader([s])), list(csv.reader([t, t], delimiter=' '))",
    "json.dumps([s, n, n / 3, None, n > 0, {'a': (t,), 'b': {}}, {n: t, t: 1}, s.split()])",
]
BYTES = ["n in s", "s.split(b','), s.decode('latin-1') if s.isascii() else 0"]
DOCUMENTS = [
    "json.dumps(d), json.dumps(json.loads(s.encode()))",
    "json.dumps(d[t])",
    "json.dumps(d.get(t, n)), json.dumps(d.get('b'))",
    "t in d, len(d)",
    "[json.dumps(item) for item in d]",
    "[(key, json.dumps(value)) for key, value in d.items()], list(d.keys()), [bool(v) for v in d.values()]",
    "bool(d), d is None, d == None, d == t, t != d, d == 1, isinstance(d, (dict, str)), type(d) is list",
    "d['list'] == d['list'][::-1], d['n'] == d['list'][0], d['n'] in d['list']",
    "json.dumps(d['list'][n]), json.dumps(d['list'][1:])",
    "d['n'] + 1, 2.5 * d['n'], d['n'] / 3, d['n'] > n, d['n'] - d['n'], int(d['n']), round(d['n'], 1)",
    "d['text'].upper(), d['text'] + d['text'], d['text'][1:], str(d['n']), f\"{d['text']:3}\", d['text'] < t",
    "sum(x for x in d['list'] if isinstance(x, int)), ','.join(d)",
    "len(set(d['list'])), WORD.findall(d['text'])",
]
FUNCTIONS = [
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "tanh",
    "asinh",
    "exp",
    "expm1",
    "cbrt",
    "erf",
    "sqrt",
]
FUNCTIONS += [
    "log",
    "log2",
    "log10",
    "log1p",
    "floor",
    "ceil",
    "trunc",
    "radians",
    "degrees",
    "fabs",
    "isnan",
]
FLOATS = [
    *(f"math.{name}(x), math.{name}(n)" for name in FUNCTIONS),
    "math.isinf(x), math.isfinite(x), math.copysign(n, x), math.atan2(x, n)",
    "math.pow(abs(x), n), math.fmod(x, n), math.log(abs(x), 2)",
    "math.isqrt(int(x * x) + n), math.gcd(int(x), n), math.prod([n, x, 2])",
    "math.factorial(n)",
]


def a_text(rng, sizes):
    return "".join(rng.choices(rng.choice(ALPHABETS), k=rng.choice(sizes)))


def texts(rng):
    s, at = a_text(rng, [0, 1, 2, 4, 7, 12, 63, 64, 65, 140]), rng.randrange(4)
    return s, rng.choice([s[at : at + 1], s[at : at + 2], s[-1:], a_text(rng, [0, 1, 2])])


def encoded_texts(rng):
    return [text.encode() for text in texts(rng)]


def documents(rng):
    def scalar():
        return rng.choice([None, True, False, 0, 1, -7, 0.0, 2.5, float("inf"), "", "a", "é\n"])

    usual = {"n": rng.choice([3, -2.5, 0]), "text": a_text(rng, [0, 3]), "list": [scalar() for _ in range(6)]}
    usual[rng.choice(["a", "b", "b", "n", "text"])] = rng.choice([scalar(), {}, {"a": [[], scalar()]}])
    text = json.dumps(rng.choice([usual] * 9 + [scalar(), usual["list"], [], {}]))
    return mutated(rng, text, PIECES) if rng.random() < 0.1 else text, rng.choice(["a", "b", "n", ""])


def floats(rng):
    return repr(rng.choice([a_float(rng), rng.uniform(-2, 2), rng.uniform(0, 50)])), ""


def compare(expression, make, first="pass", text=types.STR):
    rng, compiled = random.Random(expression), Compiled(SOURCE.format(first, expression), text)
    with Tally(0.5) as tally:
        for _ in range(200 * SCALE):
            compiled.compare(tally, *make(rng), rng.randrange(-4, 9))


@pytest.mark.parametrize("expression", EITHER + TEXT, ids=lambda text: text[:40])
def test_str(expression):
    compare(expression, texts)


@pytest.mark.parametrize("expression", EITHER + BYTES)
def test_bytes(expression):
    compare(expression, encoded_texts, text=types.BYTES)


@pytest.mark.parametrize("expression", DOCUMENTS)
def test_json(expression):
    compare(expression, documents, "d = json.loads(s)")


@pytest.mark.parametrize("expression", FLOATS)
def test_math(expression):
    compare(expression, floats, "x = float(s)")


@pytest.mark.parametrize(
    "change", ["d['a'].append(1)", "x = d['a']; x += [1]", "d['a'][0] = 1", "d['a'].pop()"]
)
def test_changing_what_lies_deeper_in_a_document_falls_back(change):
    compiled = Compiled(SOURCE.format(f"d = json.loads(s); {change}", "json.dumps(d)"))
    assert compiled('{"a": [0]}', "", 0) is FELL_BACK


def test_backtracking_deep_in_a_recursion_fits_the_stack():
    source = """
import re
def f(s, t, n):
    return 0 if n == 0 else f(s, t, n - 1) + bool(re.match("(?:a|.b)*c", s))
"""
    assert Compiled(source)("abc", "", 190) == 190
