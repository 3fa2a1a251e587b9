"""Reading a job's Hadoop properties."""

import difflib
import os
from collections.abc import Iterable

from mloop.base.errors import Refused
from mloop.fs import hadoop_site
from mloop.languages.commands.variables import NEW_NAMES


class Properties:
    """A job's properties by their new names. It notes which have been read, so that none is ignored."""

    def __init__(self, given: Iterable[tuple[str, str]]) -> None:
        named = {NEW_NAMES.get(name, name): value for name, value in given}
        # Hadoop loses an empty value on the way to the tasks.
        self.values = hadoop_site.expand({name: value for name, value in named.items() if value}, NEW_NAMES)
        self._read: set[str] = set()

    def text(self, name: str, default: str = "") -> str:
        self._read.add(name)
        return self.values.get(name, default)

    def separator(self, name: str) -> bytes:
        if "\n" in (value := self.text(name, "\t")) or "\r" in value:
            raise Refused(f"{name} cannot hold a line end")
        return os.fsencode(value)

    def number(self, name: str, least: int = 1) -> int | None:
        if not (value := self.text(name).strip()):
            return None
        if not value.isdecimal() or int(value) < least:
            raise Refused(f"{name} cannot be {value!r}: it must be a whole number, {least} or more")
        return int(value)

    def flag(self, name: str, default: bool) -> bool:
        value = self.text(name, str(default)).strip().lower()
        if value not in ("true", "false"):
            raise Refused(f"{name} cannot be {value!r}: it must be true or false")
        return value == "true"

    def hint(self, name: str) -> str:
        """Return a suggestion to end a message with, if a name is nearly one of those that were read."""
        nearest = difflib.get_close_matches(name, sorted(self._read), 1, 0.96)
        return f" (the nearest that MLoop reads is {nearest[0]})" if nearest else ""

    def unread(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if name not in self._read}
