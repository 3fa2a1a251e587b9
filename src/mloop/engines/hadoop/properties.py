"""The Hadoop properties of one job."""

import re
from collections.abc import Iterable, Mapping

from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.fs.hadoop_site import new_name
from mloop.fs.hdfs_settings import CREATING, Creation

_JVM_OVERHEAD_MB = 192
_PYTHON_OVERHEAD_MB = 256
_LEAST_HEAP_MB = 192
_REDUCE_HEAP_MB = 640
_MOST_SORT_MB = 320

# MLoop's tasks rely on these, so -D may not change them.
_RESERVED = re.compile(
    r"(hadoop|mapreduce)\.pipes\..*|mapred(uce\.job)?\.(reduce\.tasks|reduces)|mapreduce\.job\.ubertask\.enable"
    r"|mapred\.(input|output)\.(format\.class|dir)|mapreduce\.(input|output)\.file\w+\.(inputdir|outputdir)"
    r"|mapreduce\.(job|map)\.output\.(key|value|group)\..*class|mapreduce\.job\.cache\.(files|archives)"
)
# These would change the records, but only Hadoop's own formats heed them.
_FOR_JAVA_READER = re.compile(r"textinputformat\.record\.delimiter|.*key\.value\.separator.*")
_FOR_JAVA_WRITER = re.compile(
    r"(mapreduce\.output\.fileoutputformat|mapred\.output)\.compress.*|mapred.*\.textoutputformat\.separator"
)


def creating(options: Options) -> dict[str, str]:
    """Return those of the user's properties that say how HDFS's files are created."""
    return {new_name(name): value for name, value in options.properties.items() if new_name(name) in CREATING}


def check(options: Options) -> None:
    Creation.of(creating(options))
    for name in options.properties:
        if _FOR_JAVA_READER.fullmatch(name) and not options.java_reader:
            raise Refused(f"-D {name} needs --java-reader; otherwise see --input-format")
        if _FOR_JAVA_WRITER.fullmatch(name) and not options.java_writer:
            raise Refused(f"-D {name} needs --java-writer; otherwise see --compress and --separator")
        if _RESERVED.fullmatch(name):
            raise Refused(
                f"MLoop sets {name} itself; see --reducers, --file, --java-reader and --java-writer"
            )


def polling(tasks: int, site: Mapping[str, str]) -> dict[str, str]:
    """Hadoop's client takes ten tasks' events at each poll. Let it catch up with them all in ten seconds."""
    name = "mapreduce.client.progressmonitor.pollinterval"
    return {name: str(min(int(site.get(name, 1000)), 200, max(10, 100_000 // tasks)))}


def java_class(name: str) -> str:
    return name if "." in name else f"org.apache.hadoop.mapred.{name}"


def path_list(paths: Iterable[str], patterns: Iterable[str] = ()) -> str:
    """Return the value of an input directory property. Hadoop splits it at commas and expands each part."""
    literal = (re.sub(r"([\\*?\[\]{}])", r"\\\1", path) for path in paths)
    return ",".join(re.sub(r"([\\,])", r"\\\1", path) for path in (*literal, *patterns))


def defaults(name: str, options: Options, site: Mapping[str, str], largest_split: int) -> dict[str, str]:
    """Return the properties that the user's -D may override."""
    # Hadoop spills and merges a map's output if it outgrows this buffer, and zeroes all of it first.
    sort_mb = min(_MOST_SORT_MB, 32 + (largest_split * 5 // 4 >> 20))
    sort_mb = int(options.properties.get("mapreduce.task.io.sort.mb", sort_mb))
    # The monitor stops the job. Hadoop's client does not say why a task's last attempt failed.
    attempts = str(options.crash_attempts + 1)
    settings = {
        "mapreduce.job.name": name,
        "mapreduce.task.io.sort.mb": str(sort_mb),
        "mapreduce.map.sort.spill.percent": "0.95",
        "mapreduce.reduce.input.buffer.percent": "0.6",
        "mapreduce.client.output.filter": "FAILED",
        "mapreduce.map.maxattempts": attempts,
        "mapreduce.reduce.maxattempts": attempts,
        "mapreduce.map.speculative": str(options.backup_tasks).lower(),
        "mapreduce.reduce.speculative": str(options.backup_tasks).lower(),
    }
    for phase, heap_mb in (("map", _LEAST_HEAP_MB + sort_mb), ("reduce", _REDUCE_HEAP_MB)):
        settings |= _container(phase, heap_mb, options, site)
    if options.queue:
        settings["mapreduce.job.queuename"] = options.queue
    return settings


def _container(phase: str, heap_mb: int, options: Options, site: Mapping[str, str]) -> dict[str, str]:
    """Size a container for two processes. By default the JVM would claim 80% of it."""
    java, memory = f"mapreduce.{phase}.java.opts", f"mapreduce.{phase}.memory.mb"
    inherited = re.sub(r"-Xm[sx]\S+", "", site.get(java) or site.get("mapred.child.java.opts", ""))
    # This JVM only copies blocks, so compiling well and collecting in parallel would not repay their cost.
    flags = ["-XX:TieredStopAtLevel=1", "-XX:CompressedClassSpaceSize=128m", f"-Xmx{heap_mb}m"]
    if not re.search(r"\+Use\w+GC\b", inherited + site.get(f"mapreduce.admin.{phase}.child.java.opts", "")):
        flags.append("-XX:+UseSerialGC")
    own = options.properties.get(java, "")
    if re.search(r"\+Use\w+GC\b", own):
        flags = flags[:3]
    if asked := re.search(r"-Xmx(\d+)([mg])", own, re.IGNORECASE):
        heap_mb = int(asked[1]) * (1024 if asked[2] in "gG" else 1)
    needed = heap_mb + _JVM_OVERHEAD_MB + _PYTHON_OVERHEAD_MB + (options.memory * 3 // 2 >> 20)
    return {
        java: " ".join([*flags, inherited, own]).strip(),
        memory: str(max(needed, int(site.get(memory, 0)))),
    }


def for_job(name: str, options: Options, site: Mapping[str, str], largest_split: int) -> dict[str, str]:
    """Return the defaults with the user's -D applied. A JVM's options add to MLoop's."""
    try:
        settings = defaults(name, options, site, largest_split)
    except ValueError as error:
        raise Refused(f"a Hadoop property for memory must be a number of megabytes: {error}") from None
    given = {
        k: v for k, v in options.properties.items() if not re.fullmatch(r"mapreduce\.\w+\.java\.opts", k)
    }
    return settings | given | {"mapreduce.job.ubertask.enable": "false"}
