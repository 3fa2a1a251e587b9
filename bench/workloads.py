"""Each workload: its input, the programs that solve it, and how their outputs are checked."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from bench import CORES, data, outputs
from bench.data import MB, plain, tables
from bench.programs import Cpp, DuckDb, Java, MLoop, Mrjob, Program, Script, Streaming, peer

Lines = Iterable[bytes]


@dataclass(frozen=True)
class Workload:
    title: str
    make: data.Maker
    programs: dict[str, Program]
    unit: str = "bytes"
    smallest: int = 100_000
    reducers: int | None = CORES
    """None leaves it to each contender's defaults."""
    needs: tuple[str, ...] = ()
    read: Callable[[Path], Lines] = outputs.read_parts
    normalize: Callable[[Lines], Lines] = iter
    answer: Callable[[int], Lines] | None = None
    """The right output for a size. Without it, contenders are only compared with each other."""
    is_approximate: bool = False
    """Whether contenders print rows in their own ways, and floats may differ in the last place."""
    loses_node: bool = False

    def scaled(self, size: int, scale: float) -> int:
        if self.unit == "queens":  # Each one makes the search about 6.5 times longer.
            return max(self.smallest, size + round(math.log(scale, 6.5)))
        return max(self.smallest, round(size * scale))

    def describe(self, size: int) -> str:
        if self.unit != "bytes":
            return f"{self.title}, {size:,} {self.unit}"
        return f"{self.title}, {size / 1e9:g} GB" if size >= 1e9 else f"{self.title}, {size / MB:g} MB"


_WORD_COUNTS: dict[str, Program] = {
    "python": MLoop("examples/wordcount.py"),
    "batch": MLoop("examples/wordcount_batch.py"),
    "sml": MLoop("examples/sml/wordcount.sml"),
    "no-compile": MLoop("examples/wordcount.py", "--no-compile"),
    "python-256M": MLoop("examples/wordcount.py", "--memory 256M"),
    "python-1-worker": MLoop("examples/wordcount.py", "--workers 1"),
    "python-2-workers": MLoop("examples/wordcount.py", "--workers 2"),
    "sml-no-combiner": MLoop("examples/sml/wordcount.sml", append="val useCombiner = false"),
    "mloop-mrjob": Mrjob("plain/word_count", "local", is_mloop=True),
    "mloop-streaming": Streaming("wordcount", is_mloop=True),
    "java": Java("WordCount"),
    "java-hash": Java("WordCount", "hash=true"),
    "streaming": Streaming("wordcount"),
    "cpp-map": Cpp("wordcount", "-DCOUNTS=std::map"),
    "cpp": Cpp("wordcount", "-DCOUNTS=std::unordered_map"),
    "spark": peer("spark", "wordcount"),
    "spark-hash": peer("spark", "wordcount_hash"),
    "spark-frames": peer("spark", "wordcount_frames"),
    "dask": peer("dask", "wordcount"),
    "duckdb": DuckDb("plain/word_count"),
    "mrjob": Mrjob("plain/word_count", "local"),
    "mrjob-inline": Mrjob("plain/word_count", "inline"),
}
_WORD_COUNT = Workload("Word count", data.text, _WORD_COUNTS, needs=("dictionary",), answer=data.word_counts)

# The published counts, from OEIS A000170.
_SOLUTIONS = dict(enumerate([92, 352, 724, 2680, 14200, 73712, 365596, 2279184, 14772512, 95815104], 8))

PLANS = [(10, 10), (500, 10), (10, 50), (500, 50), (1000, 100)]
"""Maps and reducers. The first four fit the cost model, and the last one tests it."""
PLAN_BYTES = 20 * MB


def _words(title: str, make: data.Maker) -> Workload:
    return replace(_WORD_COUNT, title=f"Word count of {title}", make=make, answer=None)


def _shape(name: str, title: str, make: data.Maker, unit: str = "bytes") -> Workload:
    programs: dict[str, Program] = {
        "python": MLoop("bench/jobs/run_shape.py", f"--param shape={name}"),
        "python-api": Script("bench/jobs/run_shape.py", name, is_mloop=True),
        "java": Java("Shapes", f"shape={name}"),
        "dask": peer("dask", "run_shape", name),
        "duckdb": DuckDb(f"shapes/{name}"),
    }
    for program in programs.values():
        program.counts_lines = False  # Their files serve every shape.
    needs = ("dictionary",) if make is data.text else ()
    return Workload(title, make, programs, unit, 1000, needs=needs, normalize=_without_spaces)


def _without_spaces(lines: Lines) -> Lines:
    return (line.replace(b" ", b"") for line in lines if line)  # Dask ends an empty part too.


PLAIN_JOBS: dict[str, data.Maker] = {
    "word_count": data.text,
    "keywords": data.text,
    "movie_ratings": plain.ratings,
    "max_temperature": plain.weather,
    "monthly_sales": plain.orders,
    "purchases": plain.events,
    "web_log": plain.server_log,
    "bigrams": data.text,
    "unique_visitors": plain.events,
    "user_sessions": plain.clicks,
    "taxi_trips": plain.trips,
    "k_means": plain.points,
    "mutual_friends": plain.friends,
    "gc_content": plain.reads,
    "slow_requests": plain.service_log,
    "hashtags": plain.posts,
}


def _plain(name: str, make: data.Maker) -> Workload:
    job = f"bench/jobs/plain/{name}.py"
    programs: dict[str, Program] = {
        "python": MLoop(job),
        "no-compile": MLoop(job, "--no-compile"),
        "release": MLoop(job, is_release=True),
        "duckdb": DuckDb(f"plain/{name}"),
        "mloop-mrjob": Mrjob(f"plain/{name}", "local", is_mloop=True),
        "mrjob": Mrjob(f"plain/{name}", "local"),
    }
    needs = ("dictionary",) if make is data.text else ()
    return Workload(name, make, programs, reducers=None, needs=needs, is_approximate=True)


def _beside_release(title: str, job: str, make: data.Maker = data.text) -> Workload:
    programs: dict[str, Program] = {"python": MLoop(job), "release": MLoop(job, is_release=True)}
    return Workload(title, make, programs, reducers=None, needs=("dictionary",))


_TABLES = {
    "columns": Workload(
        "Summing 2 of 151 Parquet columns",
        tables.wide_table,
        {
            "python": MLoop("bench/jobs/sum_columns.py"),
            "pyarrow": peer("pyarrow", "sum_columns"),
            "duckdb": DuckDb("sum_columns"),
        },
        unit="rows",
        smallest=1,
        reducers=None,
    ),
    "filter": Workload(
        "Filtering Parquet",
        tables.mixed_table,
        {
            "batch": MLoop("bench/jobs/filter_parquet.py"),
            "pyarrow": peer("pyarrow", "filter_parquet"),
            "duckdb": DuckDb("filter_parquet"),
        },
        reducers=None,
        read=outputs.read_parquet,
    ),
    "revenue": Workload(
        "Joining tables with dates and decimals",
        tables.sales,
        {
            "python": MLoop("bench/jobs/revenue.py", inputs=tables.SALES),
            "batch": MLoop("bench/jobs/revenue_batch.py", inputs=tables.SALES),
            "spark": peer("spark", "revenue"),
            "duckdb": DuckDb("revenue"),
        },
        unit="rows",
        smallest=1000,
        reducers=None,
    ),
    "daily-stats": Workload(
        "Daily statistics into Hive folders",
        tables.month_of_logs,
        {
            "python": MLoop("examples/daily_stats.py"),
            "dask-pattern": peer("dask", "daily_stats", "pattern"),
            "dask-csv": peer("dask", "daily_stats", "csv"),
            "duckdb-pattern": DuckDb("daily_stats"),
            "duckdb-csv": DuckDb("daily_stats_csv"),
        },
        reducers=None,
        read=outputs.read_parquet,
    ),
    "bzip2": _beside_release("One bzip2 file", "bench/jobs/line_lengths.py", data.bzip2_text),
}

WORKLOADS = {
    "wordcount": _WORD_COUNT,
    "warm": replace(_WORD_COUNT, title="Word count on a warm cluster"),
    "lost-node": replace(
        _WORD_COUNT, title="Word count that loses a node", smallest=200 * MB, loses_node=True
    ),
    "sort": Workload(
        "Sort",
        data.records,
        {
            "python": MLoop("bench/jobs/sort.py"),
            "sml": MLoop("bench/jobs/sort.sml"),
            "java": Java("Sort"),
            "streaming": Streaming("sort"),
            "cpp": Cpp("sort"),
            "spark": peer("spark", "sort"),
            "spark-frames": peer("spark", "sort_frames"),
            "duckdb": DuckDb("sort"),
        },
        normalize=outputs.in_order,
        answer=lambda size: outputs.read_lines([data.prepare(data.records, size)]),
    ),
    "graph": Workload(
        "Graph search",
        data.graph,
        {
            "python": MLoop("examples/graph.py"),
            "python-per-edge": MLoop("bench/jobs/graph_edges.py"),
            "sml-per-edge": MLoop("examples/sml/graph.sml", "--until-zero gray"),
            "java": Java("Graph"),
            "java-per-edge": Java("Graph", "per-edge=true"),
            "streaming": Streaming("graph"),
            "cpp": Cpp("graph"),
            "duckdb": DuckDb("graph"),
        },
        unit="edges",
    ),
    "sum": Workload(
        "Summation",
        data.ranges,
        {
            "python": MLoop("examples/sum.py", "--split-records 1"),
            "sml": MLoop("examples/sml/sum.sml", "--split-records 1"),
            "java": Java("Sum"),
            "java-long": Java("Sum", "long=true"),
            "duckdb": DuckDb("sum"),
            "streaming": Streaming("sum"),
            "cpp": Cpp("sum", "-lgmpxx", "-lgmp", needs=("gmp",)),
        },
        unit="numbers",
        reducers=1,
        answer=lambda size: [b"sum\t%d" % (size * (size + 1) // 2)],
    ),
    "queens": Workload(
        "N-Queens",
        data.empty_board,
        {
            "python": MLoop("examples/queens.py", "--param size={size}", kernel="examples/queens_kernel.py"),
            "python-plain": MLoop("bench/jobs/queens_plain.py", "--param size={size}"),
            "sml": MLoop(
                "examples/sml/queen.sml", "--param size={size} --repeat 5 --then bench/jobs/queens_count.sml"
            ),
            "java": Java("Queens", "size={size}"),
            "streaming": Streaming("queens", needs=("numba",)),
            "cpp": Cpp("queens"),
            "duckdb": DuckDb("queens"),
        },
        unit="queens",
        smallest=8,
        answer=lambda size: [b"solutions\t%d" % _SOLUTIONS[size]],
    ),
    "join": Workload(
        "Join",
        data.shop,
        {
            "python": MLoop("examples/join.py", inputs=("customers.csv", "orders.jsonl")),
            "spark": peer("spark", "join"),
            "spark-frames": peer("spark", "join_frames"),
            "duckdb": DuckDb("join"),
        },
        unit="orders",
        smallest=1000,
        normalize=_without_spaces,
    ),
    "sessions": Workload(
        "Sessions",
        data.access_log,
        {
            "python": MLoop("examples/sessions.py"),
            "spark": peer("spark", "sessions"),
            "spark-frames": peer("spark", "sessions_frames"),
            "duckdb": DuckDb("sessions"),
        },
        unit="hits",
        smallest=1000,
    ),
    "pagerank": Workload(
        "Ten rounds of PageRank",
        data.links,
        {
            "python": MLoop("examples/pagerank.py", "--param rounds=10"),
            "spark": peer("spark", "pagerank"),
            "duckdb": DuckDb("pagerank"),
        },
        unit="links",
        is_approximate=True,
        smallest=1000,
    ),
    "plan": Workload(
        "Maps x reducers on distinct keys",
        data.records,
        {
            f"{maps}x{reducers}": MLoop(
                "examples/wordcount.py", f"--split-records {PLAN_BYTES // 100 // maps} --reducers {reducers}"
            )
            for maps, reducers in PLANS
        },
        smallest=PLAN_BYTES,
    ),
    "non-ascii": _words("non-ASCII text", data.non_ascii),
    "long-lines": _words("1 MB lines", data.long_lines),
    "gzip": _words("eight gzip files", data.gzip_files),
    "small-files": _words("4 kB files", data.small_files),
    "tuple-keys": _shape("tuple-keys", "Tuple keys", data.text),
    "mixed-keys": _shape("mixed-keys", "Keys of mixed types", data.text),
    "dict-values": _shape("dict-values", "Dict values", data.text),
    "distinct-keys": _shape("distinct-keys", "Distinct keys", data.records),
    "hot-key": _shape("hot-key", "One hot key", data.text),
    "csv": _shape("csv", "CSV", data.visits_csv, "rows"),
    "jsonl": _shape("jsonl", "JSONL", data.visits_jsonl, "rows"),
    "loop": _shape("loop", "A loop of 50 rounds", data.cells, "records"),
    **{name: _plain(name, make) for name, make in PLAIN_JOBS.items()},
    "signatures": _beside_release("Hashing each line", "bench/jobs/interpreted/signatures.py"),
    "stems": _beside_release("Stemming with a global memo", "bench/jobs/interpreted/stems.py"),
    **_TABLES,
}
