"""Native matchers against Python's `re`, on everyday patterns and on random ones."""

import random
import re
import warnings

import pytest

from mloop.compiler.text.regex.matcher import compile_pattern
from mloop.native.machine import Block
from tests.compiler.text.fenced import FELL_BACK, SCALE, Caller, Tally, mutated

LOG = '10.0.0.1 - bö [12/Mar/2024:08:15:59 +0000] "GET /a?q=1 HTTP/1.1" 200 5120 "-" "curl/8.5"'
PROSE = "It's 3.5% Über-cool, said Dr. O'Neil (ann.lee@mail.example.org) on 2024-03-12; the the ДОМ #tag ٣٣"
EVERYDAY = [
    (r'^(\S+) \S+ (\S+) \[([^:]+):(\d{2}):\d{2}:\d{2} [^\]]+\] "(\w+) (\S+)[^"]*" (\d{3}) (\d+|-)', LOG),
    (r'(.*?) - (.*?) \[(.*?)\] "(.*?)" (\d+) (\d+)(?: "(.*)" "(.*)")?$', LOG),
    (r"(?:\d{1,3}\.){3}\d{1,3}", LOG),
    (r'.*"(GET|POST|PUT) (/\S*).*', LOG),
    (r"\w+", PROSE),
    (r"[\w']+|[^\w\s]", PROSE),
    (r"\b[A-Z][a-z]*\b", PROSE),
    (r"(?i)[a-z0-9._%+-]+@[a-z0-9.-]+\.[a-z]{2,}", PROSE),
    (r"(?i)\b(?:über|said|дом)\b", PROSE),
    (r"(?P<year>\d{4})-(?P<month>\d\d)-(\d\d)", PROSE),
    (r"[-+]?\d*\.?\d+(?=%)", PROSE),
    (r"(?<![\w#])(\w+) \1", PROSE),
    (r"\s*[,;]\s*|\W*", PROSE),
    (r"[!#%')+\-/13579;acegikm]+", PROSE),
    (r"(?x) \d{40} | a{33,} # comment", "1" * 39 + "٣1 " + "a" * 70),
    (rb"[\x80-\xff]+|\w{2,5}", PROSE),
]
ATOMS = [
    *"aaabbc1 ,é",
    r"\n",
    "ab",
    ".",
    ".",
    "[ab]",
    "[^a]",
    "[^b ]",
    "[a-cé-ж]",
    r"[^\Wa]",
    r"[\d\s]",
    "[K\u017f]",
]
ATOMS += [r"\w", r"\W", r"\d", r"\D", r"\s", r"\S", "語"]
ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\Z", "(?<=a)", "(?<![bé].)", r"(?<=(\w))", r"\1", r"\2"]
REPEATS = ["*", "+", "?", "*", "+", "?", "{2}", "{1,2}", "{0,3}", "{2,}", "{0}"]
OPENINGS = ["(", "(", "(", "(", "(?:", "(?:", "(?=", "(?!", "(?>", "(?i:", "(?s:"]
ALPHABETS = ["ab", "ab", "abc ", "aab1, \n", "aAbBéÉжЖ", "ab語😀٣\xa0\x1c_", "abkKs\u017fİ\u212a"]


def a_pattern(rng, depth):
    def item():
        if rng.random() < 0.12:
            return rng.choice(ANCHORS)
        nested = depth and rng.random() < 0.45
        atom = f"{rng.choice(OPENINGS)}{a_pattern(rng, depth - 1)})" if nested else rng.choice(ATOMS)
        return atom + (
            rng.choice(REPEATS) + rng.choice(["", "", "", "?", "?", "+"]) if rng.random() < 0.5 else ""
        )

    choices = range(rng.choice([1, 1, 1, 2, 2, 3]))
    return "|".join("".join(item() for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))) for _ in choices)


def a_compiled_pattern(rng):
    while True:
        source = a_pattern(rng, rng.choice([1, 2, 2]))
        flags = sum(flag for flag in (re.I, re.M, re.S, re.A) if rng.random() < 0.12)
        try:
            with warnings.catch_warnings(action="error"):
                return re.compile(source.encode() if rng.random() < 0.15 else source, flags)
        except (re.error, Warning):
            continue


class Comparison:
    """Compiles several matchers at once, which is quicker."""

    def __init__(self, cases):
        self.routines = {case: routine for case in cases if (routine := compile_pattern(*case))}
        self._call, self._groups = Caller(*self.routines.values()), Block(4096)

    def _spans(self, pattern, mode, text, start, must_advance):
        found = self._call(self.routines[pattern, mode], text, start, must_advance, self._groups.address)
        return self._groups.words[: 2 * pattern.groups + 2].tolist() if found is True else found

    def check(self, tally, pattern, mode, text, position):
        """A search is followed through the text, as `finditer` does it."""
        text = text if isinstance(pattern.pattern, str) else text.encode()

        def offset(index):
            return len(text[:index].encode()) if isinstance(text, str) and index > 0 else index

        matches = (
            pattern.finditer(text, position) if mode == "search" else [getattr(pattern, mode)(text, position)]
        )
        start, must_advance = offset(position), False
        for match in [*matches, None] if mode == "search" else matches:
            wanted = [offset(index) for span in match.regs for index in span] if match else False
            found = self._spans(pattern, mode, text, start, must_advance)
            tally.check(found, wanted, pattern, mode, text, start)
            if wanted:
                start, must_advance = wanted[1], wanted[0] == wanted[1]


def test_everyday_patterns():
    rng = random.Random(1)
    cases = {(re.compile(source), "search"): text for source, text in EVERYDAY}
    comparison = Comparison(cases)
    with Tally() as tally:
        for (pattern, mode), text in cases.items():
            assert pattern.search(text if isinstance(pattern.pattern, str) else text.encode())
            for _ in range(60 * SCALE):
                comparison.check(tally, pattern, mode, mutated(rng, text, PROSE + LOG + "\n😀"), 0)


@pytest.mark.parametrize("seed", range(4 * SCALE))
def test_random_patterns(seed):
    rng = random.Random(seed)
    modes = ["search", "search", "match", "fullmatch"]
    comparison = Comparison([(a_compiled_pattern(rng), rng.choice(modes)) for _ in range(50)])
    assert len(comparison.routines) > 25
    with Tally(0.05) as tally:
        for pattern, mode in comparison.routines:
            for _ in range(100):
                text = "".join(rng.choices(rng.choice(ALPHABETS), k=rng.randrange(9)))
                comparison.check(tally, pattern, mode, text, rng.choice([0, 0, rng.randrange(len(text) + 1)]))


def test_too_many_open_choices_fall_back():
    routine, groups = compile_pattern(re.compile("(?:a|.b)*c"), "match"), Block(16)
    call = Caller(routine)
    assert call(routine, "a" * 1000 + "c", 0, False, groups.address) is True
    assert call(routine, "a" * 100_000 + "c", 0, False, groups.address) is FELL_BACK


@pytest.mark.parametrize(
    "source", ["(a)?(?(1)b|c)", r"(?i)(a)\1", rb"(?L)\w", "\ud800", "(?!(a))b", r"(?a:\W)"]
)
def test_a_rare_pattern_is_left_to_python(source):
    assert compile_pattern(re.compile(source), "search") is None


def test_a_pattern_that_would_take_seconds_to_compile_is_left_to_python():
    for source in ("a?b" * 999, "ab" * 30_000, "|".join(map(chr, range(0x4E00, 0x6000, 2)))):
        assert compile_pattern(re.compile(source), "search") is None
