"""The mapper and the reducer of a job that has none."""

from collections.abc import Iterator

from mloop.core.batch import Batch, Groups
from mloop.core.records import Records
from mloop.core.stages import Mapper, Reducer


class IdentityMapper(Mapper):
    def map(self, chunks: Iterator[Records]) -> Iterator[Batch]:
        for records in chunks:
            yield records.batch()


class IdentityReducer(Reducer):
    def reduce(self, groups: Iterator[Groups]) -> Iterator[Batch]:
        for some in groups:
            yield some.records()
