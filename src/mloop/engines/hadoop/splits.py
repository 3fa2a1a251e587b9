"""Shows MLoop's splits to stock Hadoop, so that it starts one map for each, near its data.

No stock InputFormat takes a list of splits. But a Hadoop archive (HAR) is an index of virtual files, each a
range of some real file, and it reports that range's block locations. So each split becomes one such file,
named by its number. An archive's real files must be in its folder, so that folder is a ViewFS view, defined
for this job alone, which mounts the index and the inputs' file systems. No data is copied or read through it.
"""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from mloop.core.records import Split
from mloop.engines.hadoop.protocol import FileSplit
from mloop.fs.hdfs import locate

_HAR_VERSION = 3
_PROPERTIES = quote("0 448 mloop mloop")  # Time, mode, owner and group.


def describe(splits: Sequence[Split], local: Path, folder: str) -> dict[str, str]:
    """Write the index into `local`, whose files go to `folder` on HDFS, and return the input's properties."""
    roots: dict[str, str] = {}
    names = [f"{number:07}" for number in range(len(splits))]
    lines = [f"%2F dir {_PROPERTIES} 0 0 {' '.join(names)} \n"]
    for name, split in zip(names, splits, strict=True):
        place = "_index 0 0"
        # The index cannot escape a real file's name, so a split with a space in it runs anywhere.
        if (near := bytes_of(split)) and near.path.isprintable() and " " not in near.path:
            root, path = locate(near.path)
            place = f"{roots.setdefault(root, f'root-{len(roots)}')}{path} {near.start} {near.length}"
        lines.append(f"%2F{name} file {place} {_PROPERTIES} \n")
    index = "".join(lines).encode()
    indexes = {"_index": index, "_masterindex": f"{_HAR_VERSION} \n0 {2**31 - 1} 0 {len(index)} \n".encode()}
    for name, content in indexes.items():
        (local / name).write_bytes(content)
    links = {name: f"{folder}/{name}" for name in indexes} | {
        name: f"{root}/" for root, name in roots.items()
    }
    return {f"fs.viewfs.mounttable.mloop.link./splits.har/{name}": url for name, url in links.items()} | {
        "mapreduce.input.fileinputformat.inputdir": "har://viewfs-mloop/splits.har",
        "mapreduce.input.fileinputformat.split.minsize": str(2**62),
        "mapred.input.format.class": "org.apache.hadoop.mapred.TextInputFormat",
        "mapreduce.pipes.isjavarecordreader": "false",
    }


def bytes_of(split: Split) -> FileSplit | None:
    """Return about which bytes of HDFS a split mostly reads. A reader's bounds need not be bytes."""
    span = max(split, key=lambda span: span.size, default=None)
    if span is None or not span.file.location:
        return None
    start = min(span.file.size, span.start * span.size // max(1, (span.end or 0) - span.start))
    return FileSplit(span.file.location, start, min(span.size, span.file.size - start))


def split_number(split: FileSplit) -> int:
    """Return which of MLoop's splits Hadoop's split stands for."""
    return int(split.path.rpartition("/")[2])
