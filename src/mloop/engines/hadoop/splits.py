"""Shows MLoop's splits to stock Hadoop, so that it starts one map for each, near its data.

No stock InputFormat takes a list of splits. But a Hadoop archive (HAR) is an index of virtual files, each a
range of some real file, and it reports that range's block locations. So each split becomes one such file,
named by its number. No data is copied, and nothing reads through the archive.
"""

from collections.abc import Sequence
from urllib.parse import quote

from mloop import fs
from mloop.engines.hadoop.protocol import FileSplit

_HAR_VERSION = 3

SETTINGS = {
    "mapred.input.format.class": "org.apache.hadoop.mapred.TextInputFormat",
    "mapreduce.input.fileinputformat.split.minsize": str(2**62),
}


def write_archive(folder: str, ranges: Sequence[FileSplit | None]) -> str:
    """Write the index into `folder`, a `.har` on HDFS, and return the archive's URL.

    Split i should run near `ranges[i]`, or anywhere if that is None or on another file system.
    """
    scheme, _, rest = folder.partition("://")
    authority, _, path = rest.partition("/")
    root = f"{scheme}://{authority}/"
    properties = quote("0 448 mloop mloop")  # Time, mode, owner and group.
    names = [f"{number:07}" for number in range(len(ranges))]
    lines = [f"%2F dir {properties} 0 0 {' '.join(names)} \n"]
    for name, near in zip(names, ranges, strict=True):
        # The index has no way to escape the real file's name.
        if near and near.path.startswith(root) and near.path.isprintable() and " " not in near.path:
            place = f"/{near.path.removeprefix(root)} {near.start} {near.length}"
        else:
            place = "_index 0 0"
        lines.append(f"%2F{name} file {place} {properties} \n")
    index = "".join(lines).encode()
    fs.mkdir(folder)
    with fs.open(f"{folder}/_index", "wb") as file:
        file.write(index)
    with fs.open(f"{folder}/_masterindex", "w") as master:
        master.write(f"{_HAR_VERSION} \n0 {2**31 - 1} 0 {len(index)} \n")
    return f"har://{scheme}-{authority}/{path}"


def split_number(split: FileSplit) -> int:
    """Return which of MLoop's splits Hadoop's split stands for."""
    return int(split.path.rpartition("/")[2])
