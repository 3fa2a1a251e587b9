"""What lets a combiner take values as they come, before they are grouped."""

from abc import ABC, abstractmethod

from mloop.core.columns import Column, Rows


class Totals(ABC):
    """One value for each key, which stands in for all that the key has had. Keys are numbered from 0."""

    @abstractmethod
    def add(self, numbers: Rows, values: Column, keys: int) -> bool:
        """Take values for some of the first `keys` keys, or take none and return False."""

    @abstractmethod
    def column(self, keys: int) -> Column: ...

    @property
    @abstractmethod
    def nbytes(self) -> int: ...
