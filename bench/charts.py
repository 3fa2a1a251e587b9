"""The results as charts. MLoop is blue and its peers are grey."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench import report
from bench.data import MB
from bench.results import Results, Run
from bench.suites import SCALING_SIZES

_OURS, _THEIRS = "#1f6fd0", "#a5abb3"
_HEADLINE = {
    "python": "MLoop, plain Python",
    "sml": "MLoop, Standard ML",
    "duckdb": "DuckDB, SQL",
    "dask": "Dask bag",
    "spark-frames/local-warm": "PySpark DataFrames, warm",
    "spark": "PySpark RDDs",
    "spark-hash/local-warm": "PySpark RDDs with a Counter, warm",
    "java": "Java Hadoop",
    "java-hash": "Java Hadoop with a HashMap",
}


def _bars(axes: Axes, title: str, values: dict[Run, float], unit: str, slots: int) -> None:
    runs = sorted(values, key=values.__getitem__)
    colors = [_OURS if report.is_mloop(run) else _THEIRS for run in runs]
    bars = axes.barh([report.label(run) for run in runs], [values[run] for run in runs], 0.7, color=colors)
    texts = [f"{values[run]:,.{1 if unit == 's' else 0}f} {unit}" for run in runs]
    axes.bar_label(bars, texts, padding=4)
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.set(xlim=(0, 1.25 * max(values.values()) or 1), ylim=(slots - 0.5, -0.6), xticks=[])
    axes.tick_params(left=False)
    axes.spines[:].set_visible(False)


def _panels(panels: list[tuple[str, dict[Run, float]]], unit: str, width: float = 5.8) -> Figure:
    columns = min(len(panels), 3)
    rows = [panels[start : start + columns] for start in range(0, len(panels), columns)]
    slots = [max(len(values) for _, values in row) for row in rows]
    figure = Figure((width * columns, 0.28 * sum(slots) + 0.75 * len(rows)), layout="constrained")
    grid = figure.add_gridspec(len(rows), columns, height_ratios=slots, hspace=0.25 / len(rows))
    for number, (title, values) in enumerate(panels):
        _bars(figure.add_subplot(grid[number]), title, values, unit, slots[number // columns])
    return figure


def _scaling(series: dict[str, list[float]], title: str) -> Figure:
    figure = Figure((6, 3.6), layout="constrained")
    axes = figure.add_subplot()
    factors = [size // SCALING_SIZES[0] for size in SCALING_SIZES]
    for name, seconds in series.items():
        axes.plot(factors, [time / seconds[0] for time in seconds], marker="o", label=name)
    axes.plot(factors, factors, color=_THEIRS, linestyle="--", label="in step with the input")
    axes.set(xlabel=f"input (1 is {title})", ylabel="time, relative to the smallest input", xticks=factors)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure


def draw(results: Results, folder: Path) -> None:
    """Write a PNG for each chart that has something to show."""
    figures: dict[str, Figure] = {}
    cases = [results.finished(runs) for runs in report.cases(results)]
    cases = [{run: row for run, row in rows.items() if row.survived is not False} for rows in cases]
    contests = sorted(
        (rows for rows in cases if len(set(map(report.is_mloop, rows))) > 1), key=len, reverse=True
    )
    titled = [(report.title(next(iter(rows)), results.scale), rows) for rows in contests]
    if titled:
        times = [(title, {run: row.seconds for run, row in rows.items()}) for title, rows in titled]
        memory = [(title, {run: row.tree_bytes / MB for run, row in rows.items()}) for title, rows in titled]
        figures |= {"times": _panels(times, "s"), "memory": _panels(memory, "MB")}
    if rows := results.finished(Run("wordcount", 400 * MB, name) for name in _HEADLINE):
        title = f"{report.title(next(iter(rows)), results.scale)} (shorter is better)"
        figures["wordcount"] = _panels([(title, {run: row.seconds for run, row in rows.items()})], "s", 7)
        names = [_HEADLINE[run.contender] for run in sorted(rows, key=lambda run: rows[run].seconds)]
        figures["wordcount"].axes[0].set_yticks(range(len(names)), names)
    if series := report.scaling(results):
        smallest = report.title(Run("wordcount", SCALING_SIZES[0], ""), results.scale)
        figures["scaling"] = _scaling(series, smallest.partition(", ")[2])
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=120)
