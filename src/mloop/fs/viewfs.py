"""ViewFS: a table in the client's configuration that mounts folders of several file systems in one tree."""

import posixpath
from collections.abc import Mapping

from mloop.base.errors import Refused


class MountTable:
    def __init__(self, name: str, settings: Mapping[str, str]) -> None:
        name = name or settings.get("fs.viewfs.mounttable.default.name.key", "default")
        prefix = f"fs.viewfs.mounttable.{name}."
        entries = {key.removeprefix(prefix): url for key, url in settings.items() if key.startswith(prefix)}
        self.homes = entries.get("homedir", "/user")
        self.links: dict[str, str] = {}
        for key, url in entries.items():
            kind, _, point = key.partition(".")
            if kind in ("link", "linkFallback", "linkMergeSlash"):
                self.links[posixpath.normpath(point or "/")] = url.rstrip("/")
            elif kind.startswith("link"):
                raise Refused(f"MLoop cannot follow {prefix}{key}: name the files by their hdfs:// URLs")
        if not self.links:
            raise Refused(f"Hadoop's configuration has no mount table {name!r}: it sets no {prefix}link.PATH")

    def target(self, path: str) -> str | None:
        """Return the URL that a path stands for, by the deepest link above it."""
        point = path
        while point not in self.links:
            if point == "/":
                return None
            point = posixpath.dirname(point)
        return self.links[point] + path.removeprefix(point.rstrip("/"))

    def children(self, path: str) -> list[str]:
        """Return the names in a directory that lead to links."""
        folder = path.rstrip("/") + "/"
        below = (point.removeprefix(folder) for point in self.links if point.startswith(folder))
        return sorted({rest.partition("/")[0] for rest in below if rest})
