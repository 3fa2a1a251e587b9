"""Checking a `Job` and fitting its parts to the core."""

from typing import Any

from mloop.api.parts import Parts
from mloop.base.errors import Refused
from mloop.core.identity import IdentityMapper
from mloop.core.stages import Mapper, Partitioner, Reducer
from mloop.driver.request import Shuffle
from mloop.languages.python.ordering import FunctionPartitioner, SortValues
from mloop.languages.python.records import RecordCombiner, RecordMapper, RecordReducer


def _is_batch(function: Any) -> bool:
    return hasattr(function, "mloop_batch") or (
        callable(function) and hasattr(function.__call__, "mloop_batch")
    )


def mapper_stage(mapper: Any) -> Mapper:
    if mapper is None or isinstance(mapper, Mapper):
        return mapper or IdentityMapper()
    if isinstance(mapper, Reducer | dict | tuple):
        raise Refused(f"{getattr(mapper, 'name', 'this')} is a reducer, and Job takes the mapper first")
    if isinstance(mapper, type) and issubclass(mapper, Reducer):
        raise Refused(f"mloop.{mapper.__name__} is a reducer, and Job takes the mapper first")
    if _is_batch(mapper):
        from mloop.languages.python.batches import BatchMapper

        return BatchMapper(mapper)
    return RecordMapper(mapper)


def input_mapper(job: Parts, own: Any) -> Mapper:
    """Return the stage for one of a job's inputs, which may have its `own` mapper."""
    stage = mapper_stage(own or job.mapper)
    parts = (job.mapper, job.combiner, job.reducer)
    if not stage.textual and any(isinstance(part, Mapper | Reducer) and part.textual for part in parts):
        from mloop.languages.as_text import AsText

        return AsText(stage)
    return stage


def _reducer_stage(given: Any, adapter: type[RecordReducer]) -> Reducer | None:
    if isinstance(given, dict | tuple) or (isinstance(given, type) and issubclass(given, Reducer)):
        from mloop.languages.python.aggregates import Aggregate, aggregate_for

        if not isinstance(given, type) or issubclass(given, Aggregate):
            return aggregate_for(given)
        given = given()
    if given is None or isinstance(given, Reducer):
        return given
    for builtin, name in ((sum, "Sum"), (len, "Count"), (min, "Min"), (max, "Max")):
        if given is builtin:
            raise Refused(
                f"a reducer takes (key, values) and yields pairs; use mloop.{name} for {given.__name__}"
            )
    if _is_batch(given):
        raise Refused(
            "@mloop.batch is for mappers; mloop.Sum and the other built-in reducers work on columns"
        )
    return adapter(given)


def _prepares(reducer: Reducer | None) -> bool:
    return reducer is not None and type(reducer).prepare is not Reducer.prepare


def shuffle_stages(job: Parts, reducers: int | None) -> Shuffle:
    """`reducers` is the number that was asked for, if any."""
    reducer = _reducer_stage(job.reducer, RecordReducer)
    combiner = _reducer_stage(job.combiner, RecordCombiner)
    if reducers == 0:
        return Shuffle()
    if not (reducer or reducers or job.total_order):
        for part in ("combiner", "partitioner", "sort_values"):
            if getattr(job, part):
                raise Refused(f"the job has {part} but no shuffle; give it a reducer or a number of reducers")
        return Shuffle()
    if job.total_order and job.partitioner:
        raise Refused("total_order chooses the partitions, so the job cannot have a partitioner too")
    if combiner and (_prepares(reducer) or _prepares(combiner)) and type(combiner) is not type(reducer):
        raise Refused(
            "mloop.Count and mloop.Mean are reducers that bring their own combiner, and take no other. "
            "So are CountDistinct, Quantile, and dicts and tuples of reducers"
        )
    value_order = None
    if job.sort_values and not _prepares(reducer):
        value_order = SortValues(None if job.sort_values is True else job.sort_values)
    if combiner and not _prepares(reducer):
        combiner = combiner.combiner() or combiner
    elif reducer and not value_order:
        combiner = reducer.combiner()
    partitioner = job.partitioner
    if partitioner is not None and not isinstance(partitioner, Partitioner):
        partitioner = FunctionPartitioner(partitioner)
    return Shuffle(True, reducer, combiner, partitioner, value_order, job.total_order)
