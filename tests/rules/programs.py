"""Seeded programs made of ordinary module-level state, spread over a job file and its modules."""

import random
from typing import NamedTuple


class Piece(NamedTuple):
    """`@` stands for the way to the module that has the definition, and `#` for a number."""

    definition: str
    change: str
    probe: str
    needs_module: bool = False
    """It holds what cannot be pickled, which a job file may not."""


IMPORTS = """
import argparse, calendar, collections, configparser, contextlib, contextvars, csv, dataclasses, datetime
import decimal, enum, functools, io, logging, multiprocessing, os, pathlib, random, re, sqlite3, sys
import itertools, queue, string, threading, time, types, typing, warnings
import numpy as np
from concurrent.futures import ProcessPoolExecutor
from os import environ
from random import random as uniform
from numpy.random import normal
def outcome(function):
    try:
        return function()
    except Exception as error:
        return type(error).__name__
"""

STATE = [
    Piece("STOP = set('a an'.split())", "@STOP.add('w#')", "sorted(@STOP)"),
    Piece("IDS = itertools.count(#, 2)", "next(@IDS)", "repr(@IDS)"),
    Piece(
        "PARSER = argparse.ArgumentParser()",
        "@PARSER.add_argument('-n', default=#)",
        "@PARSER.parse_args([])",
    ),
    Piece("LEAST = 2 * 1", "@LEAST = #", "@LEAST"),
    Piece("WORD = re.compile('a+')", "@WORD = re.compile('b{1,#}')", "@WORD.pattern"),
    Piece("COUNTS = collections.defaultdict(lambda: 7)", "@COUNTS['a'] += #", "@COUNTS['a'], len(@COUNTS)"),
    Piece("INI = configparser.ConfigParser()", "@INI.read_string('[s]\\nx=#')", "@INI['s']['x']"),
    Piece("ARGS = argparse.Namespace(n=0)", "@ARGS.n = #", "@ARGS.n"),
    Piece("WEIGHTS = np.zeros(600_000)", "@WEIGHTS[-1] = #", "float(@WEIGHTS.sum())"),
    Piece("EMPTY = np.zeros(0)", "", "@EMPTY.shape"),
    Piece("A = []\nB = {'a': A}", "@A.append(#)", "@B['a'] is @A, @A"),
    Piece(
        "class Limits:\n    most = 1\n    class Inner:\n        n = 0",
        "@Limits.most = @Limits.Inner.n = #",
        "@Limits().most, @Limits.Inner.n",
    ),
    Piece("class Tool:\n    def use(self): return 0", "@Tool.use = lambda self: #", "@Tool().use()"),
    Piece(
        "class Base:\n    known = {}\n    def __init_subclass__(cls): cls.known[cls.__name__] = cls\n"
        "    @classmethod\n    def names(cls): return sorted(cls.known)\n"
        "    @property\n    def size(self): return SIZE\n"
        "class Derived(Base):\n    def __init__(self): super().__init__()\nSIZE = 0",
        "@Base.known['k#'] = @Derived; @SIZE = #",
        "@Derived.names(), @Derived().size",
    ),
    Piece(
        "NOTHING = object()\n@dataclasses.dataclass\nclass Options:\n    n: int = 1\n"
        "    unset: object = NOTHING\n"
        "    tags: list = dataclasses.field(default_factory=list)\nOPTIONS = Options()",
        "@OPTIONS.n = #",
        "@OPTIONS.n, @Options().tags, @Options().unset is @NOTHING, @OPTIONS.unset is @NOTHING",
    ),
    Piece(
        "class Mode(enum.Enum):\n    A = 1\n    B = 2\nMODE = Mode.A", "@MODE = @Mode.B", "@MODE is @Mode.B"
    ),
    Piece(
        "class Point(typing.NamedTuple):\n    x: int = 0\nORIGIN = Point()",
        "@ORIGIN = @Point(#)",
        "@ORIGIN.x, @Point().x",
    ),
    Piece("class Slotted:\n    __slots__ = ('n',)\nSLOTTED = Slotted()", "@SLOTTED.n = #", "@SLOTTED.n"),
    Piece("def memo(key, known={}): return known.setdefault(key, len(known))", "@memo('k#')", "@memo('x')"),
    Piece("def tagged(): return tagged.n\ntagged.n = 0", "@tagged.n = #", "@tagged()"),
    Piece(
        "def counter():\n    n = 0\n    def add(by):\n        nonlocal n\n"
        "        n += by\n        return n\n    return add\nadd = counter()",
        "@add(#)",
        "@add(0)",
    ),
    Piece(
        "def twice(f):\n    @functools.wraps(f)\n    def wrapper(): return 2 * f()\n    return wrapper\n"
        "@twice\ndef factor(): return FACTOR\nFACTOR = 1",
        "@FACTOR = #",
        "@factor()",
    ),
    Piece(
        "def rate(): return 1\ndef price(): return rate()",
        "@rate = (lambda old: lambda: old() + #)(@rate)",
        "@price()",
    ),
    Piece(
        "RULES = {}\ndef rule(f): return RULES.setdefault(f.__name__, f)",
        "@rule(lambda: #)",
        "[f() for f in @RULES.values()]",
    ),
    Piece("@functools.cache\ndef cached(): return CACHED\nCACHED = 0", "@CACHED = #", "@cached()"),
    Piece(
        "@contextlib.contextmanager\ndef scope(): yield SCOPE\nSCOPE = 0",
        "@SCOPE = #",
        "@scope().__enter__()",
    ),
    Piece(
        "class Lazy:\n    @functools.cached_property\n    def n(self): return 2\nLAZY = Lazy()",
        "@LAZY.n = #",
        "@LAZY.n, @Lazy().n",
    ),
    Piece(
        "@functools.singledispatch\ndef size(value): return 0\nsize.register(str, len)",
        "@size.register(int, lambda n: n + #)",
        "@size('ab'), @size(1), @size(None)",
    ),
    Piece(
        "class Shown:\n    @functools.singledispatchmethod\n    def show(self, value): return 0\n"
        "    @show.register\n    def _(self, value: str): return 1",
        "",
        "@Shown().show(''), @Shown().show(0)",
    ),
    Piece("ENTROPY = random.SystemRandom()", "", "@ENTROPY.random() < 1"),
    Piece(
        "def setting(): return environ.get('SETTING'), os.getenv(f'APP_{1}')",
        "os.environ['SETTING'] = os.environ['APP_1'] = '#'",
        "@setting()",
    ),
    Piece(
        "def square(n): return n * n + OFFSET\nOFFSET = 0\ndef squares():\n"
        "    with multiprocessing.get_context('fork').Pool(1) as pool: return pool.map(square, [2])",
        "@OFFSET = #",
        "@squares()",
    ),
    Piece(
        "GUARDED = {'lock': threading.Lock(), 'n': 0}",
        "@GUARDED['n'] = #",
        "@GUARDED['n'], @GUARDED['lock'].locked()",
        True,
    ),
    Piece(
        "class Config(dict):\n    __getattr__ = dict.__getitem__\n"
        "    def __init__(self): vars(self)['n'] = 0\n"
        "CONFIG = Config()",
        "@CONFIG['a'] = #",
        "@CONFIG.a",
        True,
    ),
    Piece(
        "class Proxy:\n    def __init__(self): self.inner = []\n"
        "    def __getattr__(self, name): return getattr(self.inner, name)\nPROXY = Proxy()",
        "@PROXY.append(#)",
        "@PROXY.copy()",
        True,
    ),
    Piece("WAITING = queue.Queue()", "@WAITING.put(#)", "list(@WAITING.queue)", True),
    Piece("READY = threading.Event()", "@READY.set()", "@READY.is_set()", True),
    Piece("LOCK = None", "@LOCK = threading.Lock()", "@LOCK.locked()", True),
    Piece(
        "class Client:\n    def __init__(self): self.ready, self.n, self.db = threading.Event(), 0, None\n"
        "    def ask(self):\n        if self.db is None: self.db = sqlite3.connect(':memory:')\n"
        "        return self.db.execute('select ?', [self.n]).fetchone()\nCLIENT = Client()",
        "@CLIENT.n = #; @CLIENT.ask()",
        "@CLIENT.ask(), @CLIENT.ready.is_set()",
        True,
    ),
    Piece(
        "DB = sqlite3.connect(':memory:')\nDB.execute('create table t (n)')",
        "@DB.execute('insert into t values (#)')",
        "@DB.execute('select * from t').fetchall()",
        True,
    ),
    Piece("USER = contextvars.ContextVar('user', default=0)", "@USER.set(#)", "@USER.get()", True),
    Piece("LOCAL = threading.local()", "@LOCAL.n = #", "@LOCAL.n", True),
]

SETTINGS = [
    Piece("", "string.punctuation += '#'", "string.punctuation"),
    Piece("", "argparse.Namespace.size = lambda self: #", "argparse.Namespace().size()"),
    Piece("", "decimal.getcontext().prec = # + 2", "str(decimal.Decimal(1) / 3)"),
    Piece("", "decimal.getcontext().traps[decimal.DivisionByZero] = False", "str(decimal.Decimal(1) / 0)"),
    Piece("", "os.environ['TZ'] = 'JST-9'; time.tzset()", "datetime.datetime.fromtimestamp(0).hour"),
    Piece("", "sys.setrecursionlimit(5000 + #)", "sys.getrecursionlimit()"),
    Piece("", "sys.set_int_max_str_digits(0)", "len(str(10**5000))"),
    Piece("", "csv.field_size_limit(200_000 + #)", "len(next(csv.reader(['x' * 200_000]))[0])"),
    Piece("", "csv.register_dialect('own', delimiter='|')", "next(csv.reader(['a|b'], 'own'))"),
    Piece("", "calendar.setfirstweekday(6)", "calendar.monthcalendar(2020, 1)[0]"),
    Piece("", "np.seterr(under='raise')", "outcome(lambda: np.float64(1e-300) * 1e-300)"),
    Piece("", "np.set_printoptions(precision=2)", "str(np.array([1 / 3]))"),
    Piece("", "warnings.filterwarnings('error', 'mine')", "outcome(lambda: warnings.warn('mine'))"),
    Piece("", "logging.getLogger('a').setLevel(#)", "logging.getLogger('a.b').getEffectiveLevel()"),
    Piece("", "os.umask(0o027)", "os.umask(0o027)"),
]

GENERATORS = [
    Piece("", "random.seed(#)", "random.random(), uniform()"),
    Piece("", "np.random.seed(#)", "np.random.random(), normal()"),
    Piece("OWN = random.Random(#)", "@OWN.gauss()", "@OWN.gauss(), @OWN.random()"),
    Piece("RNG = np.random.default_rng(#)", "", "@RNG.random(), @RNG.spawn(1)[0].random()"),
    Piece("OLD = np.random.RandomState(#)", "@OLD.normal()", "@OLD.normal(), @OLD.rand()"),
    Piece(
        "HELD = types.SimpleNamespace(draw=np.random.Generator(np.random.Philox(#)).random)",
        "",
        "@HELD.draw(),",
    ),
]

_WAYS = {"job.py": "", "helper.py": "helper.", "pack/inner.py": "pack.inner.", "late.py": "late()."}
_JOB = """
def probes():
    return [{probes}]

def draws():
    return [float(number) for numbers in [{draws}] for number in numbers]

def mapper(_, line):
    yield "probes", repr(probes())
    yield "draws", draws()

def reducer(key, values):
    for value in [*values, repr(probes()) if key == "probes" else draws()]:
        yield key, value

job = mloop.Job(mapper, reducer)
if __name__ == "__main__":
    print(repr(probes()))
"""


def program(seed):
    """Return the files of a job that yields what its tasks see, and prints its own view as a script."""
    rng = random.Random(seed)
    files = dict.fromkeys(_WAYS, IMPORTS)
    files["job.py"] += "import mloop, helper, pack.inner\ndef late():\n    import late\n    return late\n"
    files["pack/inner.py"] += "PLACES = {'data': pathlib.Path(__file__).parent / 'data.txt'}\n"
    changes, probes, draws = [], ["pack.inner.PLACES['data'].read_text()"], []
    pieces = [*STATE, *SETTINGS, *GENERATORS]
    for number, piece in enumerate(rng.sample(pieces, len(pieces)), 1):
        name = rng.choice(list(_WAYS)[piece.needs_module :])
        files[name] += piece.definition.replace("#", str(number)) + "\n"
        change, probe = (text.replace("#", str(number)).replace("@", _WAYS[name]) for text in piece[1:3])
        changes.append(change)
        (draws if piece in GENERATORS else probes).append(f"({probe})")
    files["job.py"] += "\n".join(changes) + _JOB.format(probes=", ".join(probes), draws=", ".join(draws))
    return files | {"pack/__init__.py": "", "pack/data.txt": "packed"}
