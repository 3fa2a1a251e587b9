"""What is measured and what it should show. A run that several suites list is measured once."""

from dataclasses import dataclass

from bench import CORES, model
from bench.data import MB
from bench.results import Measurement, Run
from bench.targets import Target, at_most, cpu_within, faster, faster_on_average, holds, within
from bench.workloads import PLAIN_JOBS, WORKLOADS

GB = 1000 * MB


@dataclass(frozen=True)
class Suite:
    about: str
    seconds: dict[Run, float]
    """Each run, with a rough guess of its length at full size on two cores."""
    targets: list[Target]


def _runs(workload: str, size: int, guesses: str) -> dict[Run, float]:
    """`guesses` lists contenders, each followed by its seconds."""
    words = guesses.split()
    pairs = zip(words[::2], words[1::2], strict=True)
    return {Run(workload, size, contender): float(seconds) for contender, seconds in pairs}


def _words(contender: str, size: int = 400 * MB) -> Run:
    return Run("wordcount", size, contender)


_LOCAL = Suite(
    "word count and sort on this machine's cores",
    _runs("wordcount", 400 * MB, "python 2  batch 3  python-256M 2  java 30  java-hash 8  dask 10  duckdb 2")
    | _runs(
        "wordcount", 400 * MB, "spark 37  spark-frames 18  spark/local-warm 37  spark-frames/local-warm 18"
    )
    | _runs("wordcount", 400 * MB, "spark-hash/local-warm 20")
    | _runs("wordcount", MB, "python 0.5  mrjob-inline 1.2")
    | _runs("wordcount", 4 * GB, "python-256M 15")
    | _runs("sort", 500 * MB, "python 3  java 13  spark-frames 15  duckdb 2"),
    [
        faster(_words("python"), 3, "java"),
        faster(_words("python"), 2, "dask"),
        faster(_words("python"), 3, "spark"),
        faster(_words("batch"), 6, "java"),
        within(_words("batch"), 1.5, _words("duckdb")),
        faster(Run("sort", 500 * MB, "python"), 2.5, "java"),
        faster(_words("python", MB), 2, "mrjob-inline"),
        within(_words("python-256M", 4 * GB), 11, _words("python-256M"), "a tenth of the input"),
        at_most(
            "largest process",
            450,
            "{:.0f} MB",
            lambda row: row.process_bytes / MB,
            _words("python-256M", 4 * GB),
        ),
    ],
)

_HADOOP = Suite(
    "word count and sort on YARN and HDFS",
    _runs("warm", MB, "python/hadoop 20  java/hadoop 16")
    | _runs("wordcount", 2 * GB, "python/hadoop 75  batch/hadoop 42  sml/hadoop 75  java/hadoop 190")
    | _runs("wordcount", 2 * GB, "java-hash/hadoop 40")
    | _runs("sort", GB, "python/hadoop 28  java/hadoop 42"),
    [
        at_most(
            "time beyond java/hadoop's",
            3,
            "{:.1f} s",
            lambda ours, java: ours.seconds - java.seconds,
            Run("warm", MB, "python/hadoop"),
            Run("warm", MB, "java/hadoop"),
        ),
        faster(_words("python/hadoop", 2 * GB), 2, "java/hadoop"),
        faster(_words("batch/hadoop", 2 * GB), 4, "java/hadoop"),
        faster(_words("sml/hadoop", 2 * GB), 2, "java/hadoop"),
        faster(Run("sort", GB, "python/hadoop"), 1.5, "java/hadoop"),
    ],
)

_SML = Suite(
    "Standard ML with MLton",
    _runs("wordcount", 400 * MB, "sml 11  sml-no-combiner 22  java 34")
    | _runs("sum", 10**10, "sml 25  python 3  java 100  java-long 6  duckdb 10"),
    [
        faster(_words("sml"), 3, "java"),
        faster(_words("sml"), 2, "sml-no-combiner"),
        faster(Run("sum", 10**10, "sml"), 3.5, "java"),
        holds("a rerun compiles nothing", _words("sml"), lambda row: not row.compiled),
    ],
)

_WORKFLOWS = Suite(
    "graph search, a join, sessions and PageRank",
    _runs("graph", 10**8, "python/hadoop 65  java/hadoop 80  python 9  java 25  duckdb 5")
    | _runs("join", 15 * 10**5, "python 3  spark 18  spark-frames 14  duckdb 1")
    | _runs("sessions", 15 * 10**5, "python 2  spark 16  spark-frames 14  duckdb 2")
    | _runs("pagerank", 10**6, "python 5  spark 30  duckdb 1"),
    [
        faster(Run("graph", 10**8, "python"), 2, "java"),
        faster(Run("graph", 10**8, "python/hadoop"), 2, "java/hadoop"),
        faster(Run("join", 15 * 10**5, "python"), 2, "spark"),
        faster(Run("sessions", 15 * 10**5, "python"), 2, "spark"),
        faster(Run("pagerank", 10**6, "python"), 2, "spark"),
    ],
)

_PORTS = Suite(
    "unchanged mrjob files and Streaming scripts",
    _runs("wordcount", 40 * MB, "mloop-mrjob 2.5  mrjob 26  mloop-streaming 8  streaming 18")
    | _runs("wordcount", 400 * MB, "mloop-mrjob 12  mrjob 160"),
    [
        faster(_words("mloop-mrjob", 40 * MB), 10, "mrjob"),
        faster(_words("mloop-mrjob"), 10, "mrjob"),
        faster(_words("mloop-streaming", 40 * MB), 2, "streaming"),
    ],
)

_MPI = Suite(
    "the MPI engine against C++",
    _runs("wordcount", 400 * MB, "python/mpi 12  batch/mpi 5  python 11  cpp-map/mpi 13  cpp/mpi 6")
    | _runs("sort", 500 * MB, "python/mpi 4  python 3  cpp/mpi 4")
    | _runs("sort", 2 * GB, "python/mpi 18  python 17"),
    [
        faster(_words("python/mpi"), 1, "cpp-map/mpi"),
        faster(_words("batch/mpi"), 1.3, "cpp/mpi"),
        within(_words("python/mpi"), 1.15, _words("python")),
        within(Run("sort", 2 * GB, "python/mpi"), 1.15, Run("sort", 2 * GB, "python")),
    ],
)

_QUEENS = Suite(
    "N-Queens, where the user's code does nearly all the work",
    _runs("queens", 16, "sml 95  python 95  java 90"),
    [
        *(within(Run("queens", 16, ours), 1.05, Run("queens", 16, "java")) for ours in ("sml", "python")),
        at_most(
            "time outside the user's search",
            0.05,
            "{:.1%}",
            lambda row: 1 - row.counters["search microseconds"] / 1e6 / CORES / row.seconds,
            Run("queens", 16, "sml"),
        ),
    ],
)

SCALING_SIZES = [200 * MB, 400 * MB, 800 * MB]
_TWO_WORKERS = "python" if CORES == 2 else "python-2-workers"
_SCALING = Suite(
    "more data, more workers and more tasks",
    _runs("wordcount", 200 * MB, "python 6  sml 6")
    | _runs("wordcount", 400 * MB, f"python 11  sml 11  {_TWO_WORKERS} 11  python-1-worker 21")
    | _runs("wordcount", 800 * MB, "python 21  sml 21")
    | dict(zip(model.PLAN_RUNS, [1, 2, 1, 3, 8], strict=True)),
    [
        *(
            at_most(
                "ratio per unit, from a quarter of the input,",
                1.05,
                "{:.2f}",
                lambda large, small: large.seconds / small.seconds / 4,
                _words(contender, 800 * MB),
                _words(contender, 200 * MB),
            )
            for contender in ("python", "sml")
        ),
        faster(_words(_TWO_WORKERS), 1.8, "python-1-worker"),
        at_most(
            "time over that predicted from smaller plans",
            1.25,
            "{:.2f}x",
            lambda largest, *smaller: model.excess(*smaller, largest),
            model.PLAN_RUNS[-1],
            *model.PLAN_RUNS[:-1],
        ),
    ],
)
MODELLED = [_words("python"), _words("batch"), Run("sort", 500 * MB, "python")]

# Compiled, the job would end before the fault.
_FAULTS = Suite(
    "a worker, a rank or one of three nodes is killed",
    _runs(
        "lost-node",
        200 * MB,
        "no-compile 7  no-compile/mpi 3  cpp/mpi 2  no-compile/hadoop 55  java/hadoop 65",
    ),
    [
        holds("survives", Run("lost-node", 200 * MB, contender), lambda row: row.survived)
        for contender in ("no-compile", "no-compile/hadoop")
    ],
)

# Workload, size, MLoop's contenders, and the peers that run a user's functions. PySpark is left out:
# it takes longer to start than the fastest of these takes to finish.
_SHAPE_CASES = [
    ("non-ascii", 60 * MB, "python 2  sml 2", "java 6  dask 5"),
    ("long-lines", 60 * MB, "python 2  sml 2", "java 8  dask 5"),
    ("gzip", 60 * MB, "python 2  sml 2", "java 8  dask 5"),
    ("small-files", 40 * MB, "python 2  sml 2", "java 12  dask 5"),
    ("tuple-keys", 40 * MB, "python 4", "java 8  dask 12"),
    ("mixed-keys", 60 * MB, "python 3", "dask 5"),
    ("dict-values", 60 * MB, "python 3", "dask 5"),
    ("distinct-keys", 60 * MB, "python 3", "java 6  dask 10"),
    ("hot-key", 60 * MB, "python 2", "java 5  dask 3"),
    ("csv", 10**6, "python 2", "dask 4"),
    ("jsonl", 10**6, "python 2", "java 5  dask 4"),
]


def _shapes(about: str, factor: float) -> Suite:
    """Small inputs also go through the Python API, which differs from the command only in starting."""
    seconds: dict[Run, float] = {}
    targets = []
    for name, size, ours, peers in _SHAPE_CASES:
        size = round(size * factor)
        if factor < 1 and "python-api" in WORKLOADS[name].programs:
            ours += "  python-api 1"
        others = "duckdb 1  java-hash 4" if "java-hash" in WORKLOADS[name].programs else "duckdb 1"
        guesses = _runs(name, size, f"{ours} {peers} {others}")
        seconds |= {run: max(1, guess * factor) for run, guess in guesses.items()}
        # On a small input, a run is mostly starting up and is not bound by its data.
        targets += [faster(run, 3, *peers.split()[::2]) for run in _runs(name, size, ours) if factor >= 1]
    return Suite(about, seconds, targets)


_LOOP = Suite(
    "a loop of tiny jobs",
    _runs("loop", 1000, "python 1.5  python-api 1.5  dask 0.5  duckdb 0.2"),
    [at_most("a round", 50, "{:.0f} ms", lambda row: 1000 * row.seconds / 50, Run("loop", 1000, "python"))],
)

_EVERY_ENGINE = "python 2  sml 2  python/mpi 3  sml/mpi 3  cpp/mpi 1  java 6  streaming 14"
_THESIS = Suite(
    "the five workloads, smaller, with every contender that needs no cluster",
    _runs("wordcount", 40 * MB, f"{_EVERY_ENGINE}  batch 1  spark 11  dask 4  duckdb 1  mrjob 26")
    | _runs("sort", 100 * MB, f"{_EVERY_ENGINE}  spark 14  duckdb 1")
    | _runs("graph", 4 * 10**6, _EVERY_ENGINE.replace("sml", "sml-per-edge") + "  java-per-edge 7  duckdb 1")
    | _runs("sum", 2 * 10**8, f"{_EVERY_ENGINE}  java-long 3  duckdb 1")
    | _runs("queens", 14, f"{_EVERY_ENGINE}  duckdb 2"),
    [],
)
_THESIS_ON_YARN = Suite(
    "the same five on YARN",
    {
        Run(workload, size, f"{program}/hadoop"): seconds
        for workload, size, seconds in [
            ("wordcount", 40 * MB, 12),
            ("sort", 100 * MB, 12),
            ("graph", 4 * 10**6, 40),
            ("sum", 2 * 10**8, 30),
            ("queens", 14, 55),
        ]
        for program in ("python", "sml-per-edge" if workload == "graph" else "sml", "java")
    },
    [],
)

_COMPILER = Suite(
    "plain Python as native code, beside DuckDB and Java",
    _runs("wordcount", 400 * MB, "python 2  sml 4  java 34  duckdb 3")
    | _runs("graph", 2 * 10**7, "python-per-edge 6  java-per-edge 14  duckdb 1")
    | _runs("queens", 15, "python-plain 20  java 20  duckdb 20"),
    [
        faster(_words("python"), 1.5, "duckdb"),
        faster(_words("python"), 15, "java"),
        faster(_words("sml"), 8, "java"),
        faster(Run("graph", 2 * 10**7, "python-per-edge"), 2, "java-per-edge"),
        within(Run("queens", 15, "python-plain"), 1.2, Run("queens", 15, "java")),
    ],
)

_GRAPH, _RANKS, _ROWS = 4 * 10**6, 10**6, 15 * 10**5
_SPARK = Suite(
    "the Spark engine on YARN: with Spark's start (/spark), and in a warm session (/warm)",
    _runs("loop", 1000, "python/warm 70")
    | _runs("graph", _GRAPH, "python/spark 20  sml-per-edge/spark 20  java/hadoop 40")
    | _runs("queens", 14, "python/spark 20  sml/spark 20  java/hadoop 55")
    | _runs("pagerank", _RANKS, "python/spark 30  python/hadoop 130")
    | _runs("wordcount", 2 * GB, "python/warm 50  spark/warm 200  spark-hash/warm 80  spark-frames/warm 90")
    | _runs("join", _ROWS, "python/warm 25  spark/warm 35  spark-frames/warm 25")
    | _runs("sessions", _ROWS, "python/warm 25  spark/warm 35  spark-frames/warm 25"),
    [
        at_most("a round", 0.6, "{:.2f} s", lambda row: row.seconds / 51, Run("loop", 1000, "python/warm")),
        *(faster(Run("graph", _GRAPH, f"{p}/spark"), 2.5, "java/hadoop") for p in ("python", "sml-per-edge")),
        *(faster(Run("queens", 14, f"{p}/spark"), 2.5, "java/hadoop") for p in ("python", "sml")),
        faster(Run("pagerank", _RANKS, "python/spark"), 4, "python/hadoop"),
        faster(_words("python/warm", 2 * GB), 4, "spark/warm"),
        faster(_words("python/warm", 2 * GB), 2, "spark-frames/warm"),
        *(faster(Run(name, _ROWS, "python/warm"), 4, "spark/warm") for name in ("join", "sessions")),
    ],
)


def _plain(size: int, guesses: str, *goals: tuple[str, float, str]) -> tuple[dict[Run, float], list[Target]]:
    """Return the runs of all the plain jobs, and a target for each contender, factor and peer."""
    seconds = {run: time for job in PLAIN_JOBS for run, time in _runs(job, size, guesses).items()}
    work = f"{len(PLAIN_JOBS)} plain jobs of {size // MB} MB"
    return seconds, [
        faster_on_average([Run(job, size, ours) for job in PLAIN_JOBS], factor, peer, work)
        for ours, factor, peer in goals
    ]


_PLAIN = Suite(
    "everyday jobs in plain Python, beside DuckDB's SQL and the last release",
    *_plain(
        300 * MB,
        "python 1  no-compile 4  release 5  duckdb 2",
        ("python", 1, "duckdb"),
        ("python", 4, "release"),
        ("no-compile", 1.3, "release"),
    ),
)
_PLAIN_SMALL = Suite(
    "the same jobs on a megabyte",
    *_plain(MB, "python 0.3  release 0.3  duckdb 0.2", ("python", 1 / 1.05, "release")),
)
_PLAIN_MRJOB = Suite(
    "the same jobs as mrjob classes",
    *_plain(300 * MB, "mloop-mrjob 2  mrjob 90", ("mloop-mrjob", 30, "mrjob")),
)
_INTERPRETED = Suite(
    "jobs that cannot be compiled, beside the last release",
    _runs("signatures", 250 * MB, "python 4  release 4") | _runs("stems", 250 * MB, "python 6  release 6"),
    [
        within(Run(name, 250 * MB, "python"), 1.05, Run(name, 250 * MB, "release"))
        for name in ("signatures", "stems")
    ],
)


def _without_start(ours: Measurement, theirs: Measurement, *starts: Measurement) -> float:
    return (ours.cpu_seconds - starts[0].cpu_seconds) / max(theirs.cpu_seconds - starts[1].cpu_seconds, 0.001)


_COLUMNS = _runs("columns", 10**7, "python 1  pyarrow 0.3") | _runs("columns", 1, "python 0.3  pyarrow 0.2")
_REVENUE = Run("revenue", 3 * 10**6, "python")
_TABLES = Suite(
    "Parquet, dates, decimals, Hive folders and bzip2",
    _COLUMNS
    | _runs("columns", 10**7, "duckdb 0.3")
    | _runs("filter", GB, "batch 4  pyarrow 5  duckdb 4")
    | _runs("revenue", _REVENUE.size, "python 1  batch 1  spark 25  duckdb 0.3")
    | _runs("daily-stats", 250 * MB, "python 2  dask-pattern 7  dask-csv 4  duckdb-pattern 2  duckdb-csv 1")
    | _runs("bzip2", 120 * MB, "python 2  release 4"),
    [
        at_most("CPU time over pyarrow's, apart from start-up,", 1.5, "{:.2f}x", _without_start, *_COLUMNS),
        cpu_within(Run("filter", GB, "batch"), 1.3, "pyarrow"),
        cpu_within(_REVENUE, 4, "duckdb"),
        cpu_within(_REVENUE, 1 / 4, "spark"),
        cpu_within(Run("daily-stats", 250 * MB, "python"), 1 / 2, "dask-pattern", "dask-csv"),
        faster(Run("bzip2", 120 * MB, "python"), 1.7, "release"),
    ],
)

SUITES = {
    "local": _LOCAL,
    "compiler": _COMPILER,
    "plain": _PLAIN,
    "plain-small": _PLAIN_SMALL,
    "plain-mrjob": _PLAIN_MRJOB,
    "interpreted": _INTERPRETED,
    "tables": _TABLES,
    "sml": _SML,
    "ports": _PORTS,
    "mpi": _MPI,
    "scaling": _SCALING,
    "shapes": _shapes("other shapes of data, each against the fastest peer", 1),
    "shapes-small": _shapes("the same at a fiftieth of the size", 0.02),
    "shapes-large": _shapes("the same at four times the size", 4),
    "loop": _LOOP,
    "queens": _QUEENS,
    "hadoop": _HADOOP,
    "workflows": _WORKFLOWS,  # Its first runs find the cluster warm.
    "spark": _SPARK,
    "faults": _FAULTS,
    "thesis": _THESIS,
    "thesis-yarn": _THESIS_ON_YARN,
}
