"""Each plain job's input, and the contenders that run it."""

import sys
from dataclasses import dataclass
from pathlib import Path

from bench import ROOT, data
from bench.plain import inputs
from bench.programs import MLOOP, Mrjob, Setup
from bench.tools import BASELINES

JOBS: dict[str, data.Maker] = {
    "word_count": data.text,
    "keywords": data.text,
    "movie_ratings": inputs.ratings,
    "max_temperature": inputs.weather,
    "monthly_sales": inputs.orders,
    "purchases": inputs.events,
    "web_log": inputs.server_log,
    "bigrams": data.text,
    "unique_visitors": inputs.events,
    "user_sessions": inputs.clicks,
    "taxi_trips": inputs.trips,
    "k_means": inputs.points,
    "mutual_friends": inputs.friends,
    "gc_content": inputs.reads,
    "slow_requests": inputs.service_log,
    "hashtags": inputs.posts,
}
CONTENDERS = ("mloop", "no-compile", "release", "duckdb", "mloop-mrjob", "mrjob")


@dataclass(frozen=True)
class Run:
    job: str
    size: int
    contender: str

    def command(self, setup: Setup, release: Path | None) -> list[str]:
        """Every contender has its defaults, which use all cores."""
        if self.contender == "duckdb":
            script, query = BASELINES / "duckdb/query.py", BASELINES / f"duckdb/plain/{self.job}.sql"
            return [sys.executable, str(script), setup.source, setup.output, str(query)]
        if self.contender.endswith("mrjob"):
            return Mrjob(f"plain/{self.job}", "local", self.contender != "mrjob").command(setup)
        return [
            *([str(release)] if self.contender == "release" else MLOOP),
            *["run", str(ROOT / f"bench/jobs/plain/{self.job}.py"), setup.source, "-o", setup.output],
            *(["--no-compile"] if self.contender == "no-compile" else []),
        ]
