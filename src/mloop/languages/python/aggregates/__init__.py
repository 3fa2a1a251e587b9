"""The built-in reducers. They work on whole columns where that gives what Python would, else in Python."""

from mloop.languages.python.aggregates.base import Aggregate
from mloop.languages.python.aggregates.compound import aggregate_for
from mloop.languages.python.aggregates.distinct import CountDistinct, Quantile
from mloop.languages.python.aggregates.extremes import Max, Min, Top
from mloop.languages.python.aggregates.sums import Count, Mean, Sum

__all__ = [
    "Aggregate",
    "Count",
    "CountDistinct",
    "Max",
    "Mean",
    "Min",
    "Quantile",
    "Sum",
    "Top",
    "aggregate_for",
]
