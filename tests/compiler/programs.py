"""Seeded random programs in the subset of Python that is compiled.

In a template, `$I` is an int, `$F` a float, `$S` a str, `$B` a bool, `$N` a list of ints, `$W` a list of
words, `$D` a dict from words to ints, `$P` a pair of an int and a word, `$C` a decimal, `$T` a datetime,
`$L` a length of time, and `$V` any of several types.
"""

import re

VARIABLES = {
    "I": ["i", "j", "n"],
    "F": ["x", "y"],
    "S": ["s", "t", "u"],
    "B": ["flag"],
    "N": ["numbers", "others"],
    "W": ["words"],
    "D": ["counts"],
    "P": ["pair"],
    "C": ["price"],
    "T": ["when"],
    "L": ["gap"],
    "V": ["v"],
}
CONSTANTS = {
    "I": ["0", "1", "2", "3", "-1", "7", "-10", "LIMIT"],
    "F": ["0.0", "-0.0", "0.1", "2.5", "-1.5", "1e16"],
    "S": ["''", "'a'", "','", "'é b'", "'12'"],
    "B": ["True", "False"],
    "N": ["[3, 1, 2]", "list(PRIMES)"],
    "W": ["['b', 'a']"],
    "D": ["dict(SCORES)", "{'a': 1, 'b': 2}"],
    "P": ["(1, 'a')"],
    "C": ["CENT", "Decimal('-2.50')", "Decimal(7)", "Decimal('1E+2')", "Decimal('0.125000000000')"],
    "T": ["START", "datetime(1999, 12, 31, 23, 59, 59)"],
    "L": ["HOUR", "timedelta(days=-1, microseconds=5)"],
    "V": ["None", "1", "1.0", "True", "'a'"],
}
EXPRESSIONS = {
    "I": """
        $I + $I; $I - $I; $I * $I; $I // $I; $I % $I; -$I; ~$I; $I & $I; $I | $I; $I ^ $I; $I >> 1; $I << 3
        $I ** 2; abs($I); min($I, $I); max($I, $I, $I); len($S); len($N); len($D); int($F); round($F)
        int($S); $B + $B; $N[$I]; $N[-1]; sum($N); max($N); min($N, default=$I); $S.find($S); $D.get($S, $I)
        $D[$S]; $P[0]; $N.count($I); SCORES.get($S, 0); PRIMES[$I % 4]; clamp($I); clamp($I, high=$I)
        depth($I % 5); len(set($W)); $N.index($I); sum(k * $I for k in $N if $B); (lambda k: k + $I)($I)
        $I if $B else $I; $I or $I; $I and $I; divmod($I, $I)[1]; sum($D.values()); Counter($W)[$S]
        next((k for k in $N if k > $I), $I); numbers.pop(); math.floor($F)
        sum(k * $I for k in ODD); either((k + 1 for k in $N), $B); len(($S or v).split(t))
        Entry($I, $S).count; Entry(*$P)[0]; Box($N).add($I); clamp(*$N[:2]); len(deque($N, 2)); vowels($S)
        max($I, *$N); min(*$N); deque($N).popleft(); statistics.mode($N); Counter($W).total()
        nested(document, $I % 3); sum(1 for _ in ($V or $D)); int($C); round($C); $T.day; $T.weekday()
        $L.days; $L.seconds; $T.hour; bucket($I); day_of($I)[0]; len({$C, $C, $I}); {$T: $I}.get($T, $I)
    """,
    "F": """
        $F + $F; $F - $I; $F * $F; $I / $I; $F / $F; $F // $F; $F % $F; -$F; abs($F); $F ** 2; float($I)
        float($S); round($F, 1); max($F, $F); math.sqrt($F); math.log($I); sum([$F, $F, $F])
        statistics.stdev([$F, $F, $I]); statistics.pvariance([$F, $F]); statistics.variance($N) + 0.0
        sum(k / 10 for k in $N) + 0.0; $F if $B else $F; float($C); $L.total_seconds()
    """,
    "S": """
        $S + $S; $S[$I]; $S[$I:]; $S[:$I]; $S[::-1]; $S * ($I % 3); $S.lower(); $S.upper(); $S.strip()
        $S.strip($S); $S.replace('a', $S); $S.join($W); $W[$I]; $W[0]; str($I); str($F); str($V); $P[1]
        max($W, key=len); min($S, $S); '{}:{:.1f}'.format($S, $F); '%d%s' % ($I, $S); f'{i:02d}{u}'
        $S if $B else $S; $S or $S; $S.partition(',')[2]; re.sub('[ab]+', '-', $S)
        max($D, key=lambda k: -len(k)); json.dumps([$S, $D], ensure_ascii=False, sort_keys=True)
        urlsplit($S + '/?' + $S).query; ''.join(sorted($S)); str(document['text']); str($C); f'{price:,.1f}'
        $T.isoformat(); $T.strftime('%d %b %y'); str($T.date()); label($S); label($S, end=$S)
    """,
    "B": """
        $I < $I; $I == $I; $I <= $I < $I; $F > $F; $I >= $F; $F == $I; $S < $S; $S != $S; $S in $S; $S in $W
        $I in $N; $S in $D; $S not in STOP; $I in (1, 2, 3); not $B; $B and $B; $B or $B; bool($V); not $N
        v is None; $V == $V; $P < $P; $P == $P; $N < $N; $W == $W; any(k > $I for k in $N); all($W)
        $S.isdigit(); $S.startswith($S); isinstance($V, int); isinstance($V, (str, float))
        Entry(*$P) <= $P; set($N) <= set($N); $I in deque($N, maxlen=2)
        $I in range($I % 9); set($N) == set($N); $C < $C; $C == $I; $C >= $F; not $C; $C in [$C, $I]
        $T < $T; $T == $T; $L <= $L; not $L; $T.date() == $T.date(); $T in ($T, $T); $V == $C; $V == $T
    """,
    "N": """
        [$I, $I]; $N + $N; $N[$I:]; $N[:$I]; $N[::-1]; $N[$I:$I:-2]; [$I] * ($I % 4); sorted($N)
        sorted($N, reverse=True); sorted($N, key=lambda k: k % 3); sorted(set($N)); list(range($I % 6))
        list(range($I % 9, 0, -2)); list(map(len, $W)); [k + $I for k in $N]; [k for k in $N if k != $I]
        [a * b for a, b in zip($N, $N)]; list($D.values()); list(evens($N))
        [k for w in $W[:3] for k in range(len(w) % 3)]; list(filter(None, $N)); [*$N, $I]
        list(reversed($N)); $N if $B else $N; sorted(set($N) & set($N)); sorted(set($N) - set($N))
        [sum(k) for k in zip(*[$N, $N])]; list(accumulate($N)); sorted(set($N) ^ set($N)); Box($N).items
        [k * len(list(m)) for k, m in groupby($N, lambda k: k % 2)]; sorted(set($N).intersection($N))
        list(set($N) & set($N)); list(Entry($I, $I)._replace(word=$I))
        list((Counter($N) - Counter($N)).values())
        [k + m for k, m in enumerate($N, $I)]; sorted(ODD); heapq.nsmallest(2, $N)
    """,
    "W": """
        $S.split(); $S.split(','); list($S[:5]); [$S, $S]; $W + [$S]; $W[1:]; sorted($W)
        sorted($W, key=len, reverse=True); [w + $S for w in $W]; list($D); list(set($W))
        re.findall('[a-z]+', $S); [w for w, _ in Counter($W).most_common(2)]
    """,
    "D": """
        {w: len(w) for w in $W}; dict(zip($W, $N)); {$S: $I}; {k: m + $I for k, m in $D.items()}
        dict.fromkeys($W, $I); $D.copy(); dict(Counter($W))
    """,
    "P": "($I, $S); max($P, $P); $P if $B else $P; ($I,) + $P[1:]; min(zip($N, $W))",
    "C": """
        $C + $C; $C - $I; $C * $C; $I * $C; -$C; abs($C); $C / 4; round($C / 3, 2); $C % $C; $C // $C
        Decimal($I); Decimal($S); $C.quantize(CENT); $C.normalize(); max($C, $C); sum([$C, $I], CENT)
        $C if $B else $C; $C or $C; sorted([$C, $C])[0]; PRICES.get($S, $C)
    """,
    "T": """
        $T + $L; $T - $L; max($T, $T); $T if $B else $T; $T.replace(day=$I % 32); sorted([$T, $T])[0]
        datetime.fromisoformat($T.isoformat()); datetime.strptime('2021 ' + $S, '%Y %m'); day_of($I)[1]
    """,
    "L": "$T - $T; $L + $L; $L - $L; timedelta(hours=$I); timedelta($I, seconds=$I); min($L, $L); $L or $L",
    "V": "$I; $F; $S; $B; $V or $V; $V if $B else $V; $D.get($S); max($I, $F); [$V, $V][$I % 2]",
}
STATEMENTS = """
    i = $I; j = $I; x = $F; y = $F; u = $S; flag = $B; numbers = $N; others = $N; others = numbers
    words = $W; counts = $D; pair = $P; v = $V; i += $I; j -= $I; x += $F; y *= $F; u += $S
    numbers += $N; i, j = j, $I; i, u = $P; i, j = $N; i, *others = $N; numbers.append($I)
    others.extend($N); numbers[$I] = $I; numbers[0] += $I; numbers.sort(); numbers.reverse()
    numbers.insert($I, $I); numbers.remove($I); del others[$I]; words.append($S); words.sort(key=len)
    counts[$S] = $I; counts[u] = counts.get(u, 0) + 1; counts[$S] += $I; counts.setdefault($S, $I)
    counts.pop($S, None); counts.update($D); assert $B or $B
    numbers[$I:$I] = $N; del others[$I:]; counts.clear(); heapq.heappush(numbers, $I)
    document['text'] = $S; note('seen'); note('total', $I % 5); price = $C; price += $C; when = $T
    when += $L; gap = $L
"""
LOOPS = """
    for i in range($I % 5); for j in $N[:4]; for u in $W[:4]; for u in $S[:4]
    for i, u in enumerate($W[:3]); for u, j in list($D.items())[:3]; for j in evens($N[:5])
    for i, u in zip($N, $S[:3]); for v in [$V, $V]
"""
PATTERNS = """
    1 | None; 'a' | True; int(j) if $B; str() as u; [int(i), *_]; [*_, 1]; (int(j), str(u)); {'a': i}; []
"""
YIELDS = """
    $S, $I; $I, $F; $P, $V; $S, $N[:]; $B, ($W[:], $F); u, (i, j, x); i, {'count': $I, 'word': $S}
    shown($C), shown($T); shown($T.date()), [shown($C), $V]
"""
CAUGHT = ["ValueError", "(IndexError, KeyError)", "ArithmeticError", *["Exception"] * 5]

PRELUDE = """\
import heapq, json, math, re, statistics
from collections import Counter, deque, namedtuple
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate, groupby
from urllib.parse import urlsplit

Entry = namedtuple("Entry", "count word")

@dataclass
class Box:
    items: list
    added: int = 0

    def add(self, k):
        self.added += k
        self.items.append(k)
        return self.added

@lru_cache(2)
def vowels(text):
    return sum(letter in "aeé" for letter in text)

@lru_cache(None)
def bucket(k):
    return LIMIT // k

@lru_cache(3)
def day_of(k):
    return k % 7, datetime(2024, 2, 1 + k % 30)

@lru_cache
def label(text, end="!"):
    return text.strip()[:3] + end

CENT, PRICES = Decimal("0.01"), {"a": Decimal("19.99"), "12": Decimal("-0.5")}
START, HOUR = datetime(2024, 2, 28, 22, 30), timedelta(hours=1)
LIMIT, PRIMES, STOP, SCORES = 5, (2, 3, 5, 7), {"a", "the"}, {"a": 1, "é": -2, "12": 30}
ODD = frozenset({1, 3, 9})

def either(made, is_total):
    return sum(made) if is_total else max(made)

def nested(document, k):
    return nested(document, k - 1) if k else len(document["text"])

def clamp(k, low=-3, high=9):
    if k < low:
        return low
    return high if k > high else k

def depth(k):
    return 1 if k <= 1 else depth(k - 1) + depth(k - 2)

def evens(items):
    for k in items:
        if k % 2 == 0:
            yield k

def pairs(s, t, n):
    i, j, x, y, u, flag, v, pair = n, len(s), n / 4, 0.3, t, n > 2, None, (n, t)
    numbers, others, words, counts = [n, 4, 1], [2, len(t)], s.split(), {t: n}
    price, when, gap = len(s) * CENT, datetime(2024, 1 + n % 12, 29), timedelta(minutes=len(t))
    document = json.loads(json.dumps({"text": s}))
"""


def _choices(text):
    return [choice.strip() for choice in re.split("[;\n]+", text.strip())]


def _fill(rng, template, depth):
    return re.sub(r"\$([A-Z])", lambda kind: _expression(rng, kind[1], depth), template)


def _expression(rng, kind, depth):
    if depth == 0 or rng.random() < 0.35:
        return f"({rng.choice((CONSTANTS if rng.random() < 0.3 else VARIABLES)[kind])})"
    return f"({_fill(rng, rng.choice(_choices(EXPRESSIONS[kind])), depth - 1)})"


def _block(rng, depth, in_loop, length=2):
    return [f"    {line}" for _ in range(rng.randint(1, length)) for line in _statement(rng, depth, in_loop)]


def _statement(rng, depth, in_loop):
    def fill(templates):
        return _fill(rng, rng.choice(_choices(templates)), 2)

    def block(looping=in_loop):
        return _block(rng, depth - 1, looping)

    kind = rng.randrange(12 if depth else 6)
    if kind < 3:
        return [fill(STATEMENTS)]
    if kind < 5:
        return [f"yield {fill(YIELDS)}"]
    if kind == 5:
        leave = rng.choice(["break", "continue"]) if in_loop else fill("return;" * 5 + STATEMENTS)
        return [fill("if $B:"), f"    {leave}"]
    otherwise = ["else:", *block()] if rng.random() < 0.3 else []
    if kind == 6:
        return [fill("if $B:; if $V:; if $S and $B:; if (j := $I) > $I:"), *block(), *otherwise]
    if kind == 7:
        return ["try:", *block(), f"except {rng.choice(CAUGHT)}:", *block(), *otherwise]
    if kind == 8:
        return [f"{fill(LOOPS)}:", *block(True), *otherwise]
    if kind == 9:
        return ["try:", *block(), "finally:", f"    {fill(STATEMENTS)}"]
    if kind == 10:
        cases = [line for _ in range(2) for line in (f"case {fill(PATTERNS)}:", *block())]
        return [fill("match $V:; match $N:; match $P:; match $D:"), *(f"    {line}" for line in cases)]
    rounds = f"rounds{depth}"
    return [
        f"{rounds} = 0",
        fill(f"while {rounds} < 3 and $B:"),
        f"    {rounds} += 1",
        *block(True),
        *otherwise,
    ]


def a_program(rng):
    """Return a module whose generator `pairs(s, t, n)` takes two texts and an int, and always ends.

    The caller must add `note(name, n=1)`, and `shown(value)`, through which it yields decimals and dates.
    """
    lines = []
    for _ in range(3):
        lines += ["try:", *_block(rng, 2, False), f"except {rng.choice(CAUGHT)}:", "    yield 'caught', i"]
    lines.append("yield u, (i, j, x, y, flag, v, pair, numbers, others, words, list(counts.items()))")
    lines.append("yield shown(price), (shown(when), gap.total_seconds())")
    return PRELUDE + "".join(f"    {line}\n" for line in lines)


def with_state(source):
    """Return a program in which `pairs` works for a class `Mapper`, whose variables outlive each call."""
    head, last = source.split("    document = json.loads", 1)
    first, body = last.split("\n", 1)
    names = "x, u, v, pair, numbers, words, counts"
    attributes = ", ".join(f"own.{name}" for name in names.split(", "))
    return f"""{head.replace("def pairs(s, t, n)", "def pairs(s, t, n, own)")}\
    document = json.loads{first}
    if len(repr((own.u, own.v, own.pair, own.numbers, own.words, list(own.counts.items())))) > 200:
        own.start()  # Or the values might double with each call.
    {names} = {attributes}
    own.calls += 1
    numbers.insert(n % 3, n % 7), words.append(t), counts.setdefault(t, 1)
    del numbers[6:], words[:-4]
{body}\
    if n == 5:
        id(n)
    u = u[:9]
    {attributes} = {names}

class Mapper:
    calls = 0

    def start(own):
        {attributes} = 0.5, "", None, (0, "a"), [1], [], dict(a=1)

    def __call__(own, offset, line):
        s, t, n = line.split("|")
        try:
            yield from pairs(s, t, int(n), own)
        except Exception:
            yield "raised", own.calls

    def close(own):
        yield "closed", repr((own.calls, {attributes}))
"""


def some_arguments(rng):
    words = ["a", "b", "the", "12", "-3", "2.5", "é", "語a", "a,b", "Ab", "", "nan", "\t"]
    number = rng.choice([rng.randrange(-4, 9)] * 12 + [2**31, -(2**53) - 1, 2**63 - 1, -(2**63)])
    return " ".join(rng.choices(words, k=rng.randrange(6))), rng.choice(words), number
