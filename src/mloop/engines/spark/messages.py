"""What the driver and the executors tell each other."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mloop.base.options import Options
from mloop.core.failures import Failure
from mloop.core.history import Phase
from mloop.core.report import TaskReport
from mloop.engines.spark.depot import Offer
from mloop.shipping.payload import Payload


class Order(NamedTuple):
    """What every task of a job gets."""

    payload: Payload
    stage_files: Sequence[str]
    shuffles: bool
    attempts: str
    """The folder in which each attempt makes its own, if the job writes parts."""
    notices: str
    tries: Options
    """Says only how many attempts a task gets."""
    spark_tries: int
    """How many of those Spark would start."""
    hadoop: Mapping[str, str]
    """The settings with which to reach HDFS."""
    offer: Offer | None = None
    """None if the tasks see the driver's own files."""
    compiler: str | None = None
    """The driver's version of the compiler's library, if the job's workers may prepare to use it."""


class Running(NamedTuple):
    phase: Phase
    task: int
    done: float
    status: str


class Ended(NamedTuple):
    phase: Phase
    task: int
    number: int
    worker: str
    started: float
    ended: float
    compiler: str | None
    """The version of the compiler's library that the node's own Python has."""
    outcome: TaskReport | Failure
