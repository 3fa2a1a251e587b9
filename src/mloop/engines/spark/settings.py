"""What MLoop sets in a Spark that it starts, wherever the user's own configuration is silent."""

import re
from collections.abc import Mapping

from mloop.base.options import Options
from mloop.engines.hadoop import capacity

_LOOPBACK = "127.0.0.1"
_HERE = re.compile(r"(\w+://)?(localhost|127\.0\.0\.1)(:|$)")
# The names whose values Spark itself keeps out of its logs and pages.
_SECRET = re.compile(r"secret|password|token|access[.]?key", re.IGNORECASE)
_CORES = 2
# Spark's own defaults.
_HEAP_MB, _JVM_OVERHEAD_MB = 1024, 384
# A worker's libraries, and the process of Spark's that relays to it.
_PYTHON_OVERHEAD_MB = 400

# These JVMs only copy blocks, so compiling well would not repay its cost.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:-UsePerfData"

LOG4J = """rootLogger.level = warn
rootLogger.appenderRef.file.ref = file
appender.file.type = File
appender.file.name = file
appender.file.fileName = {}
appender.file.layout.type = PatternLayout
appender.file.layout.pattern = %p %c{{1}}: %m%n%ex
"""


def is_local(master: str) -> bool:
    return bool(re.fullmatch(r"local(\[.*\])?", master))


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(name))


def is_on_this_machine(master: str, site: Mapping[str, str]) -> bool:
    address = site.get("yarn.resourcemanager.address", "") if master == "yarn" else master
    return is_local(master) or bool(_HERE.match(address))


def demanded(given: Mapping[str, str], options: Options) -> dict[str, str]:
    """Return what MLoop's options say, which beats the user's files of settings."""
    master, settings = given["spark.master"], {}
    if options.backup_tasks:
        settings["spark.speculation"] = "true"
    if options.workers and master.startswith("spark:"):
        settings["spark.cores.max"] = str(options.workers)
    elif options.workers and not is_local(master):
        count = -(-options.workers // _cores(given, options.workers))
        settings["spark.executor.instances"] = str(count)
        if _is_dynamic(given):
            settings["spark.dynamicAllocation.maxExecutors"] = str(count)
            for name in ("minExecutors", "initialExecutors"):
                if int(given.get(name := f"spark.dynamicAllocation.{name}", 0)) > count:
                    settings[name] = str(count)
    return settings


def _cores(given: Mapping[str, str], slots: int) -> int:
    return int(given.get("spark.executor.cores", min(_CORES, slots)))


def _is_dynamic(given: Mapping[str, str]) -> bool:
    return given.get("spark.dynamicAllocation.enabled", "").lower() == "true"


def defaults(given: Mapping[str, str], options: Options, site: Mapping[str, str]) -> dict[str, str]:
    """`given` is the user's configuration, and `site` is Hadoop's."""
    master = given["spark.master"]
    settings: dict[str, object] = {
        "spark.task.maxFailures": max(4, options.crash_attempts),
        "spark.python.task.killTimeout": "1ms",
        "spark.scheduler.minRegisteredResourcesRatio": 0,
        # A task is worth little waiting, since most of its time goes to Python and not to reading.
        "spark.locality.wait": "500ms",
    }
    if is_on_this_machine(master, site):
        settings |= {
            "spark.driver.host": _LOOPBACK,
            "spark.driver.bindAddress": _LOOPBACK,
            # A standalone master has a secret of its own, or none.
            "spark.authenticate": not master.startswith("spark:"),
            # Its pages ask for no password, and can kill jobs.
            "spark.ui.enabled": False,
            "spark.shuffle.compress": False,
        }
    if not is_local(master):
        settings |= _executors(given, options, site)
    return {
        name: str(value).lower() if type(value) is bool else str(value) for name, value in settings.items()
    }


def _executors(given: Mapping[str, str], options: Options, site: Mapping[str, str]) -> dict[str, object]:
    settings: dict[str, object] = {"spark.executor.defaultJavaOptions": QUICK_JVM}
    if given["spark.master"].startswith("spark:"):
        return settings
    is_yarn = given["spark.master"] == "yarn"
    per_task = _PYTHON_OVERHEAD_MB + (options.memory * 3 // 2 >> 20)
    share = {"mapreduce.map.memory.mb": str(per_task + (_HEAP_MB + _JVM_OVERHEAD_MB) // _CORES)}
    slots = options.workers or (capacity.slots({**site, **share}) if is_yarn else 2 * _CORES)
    cores = _cores(given, slots)
    settings["spark.executor.cores"] = cores
    settings["spark.executor.memoryOverhead"] = f"{_JVM_OVERHEAD_MB + cores * per_task}m"
    if not _is_dynamic(given):
        settings["spark.executor.instances"] = -(-slots // cores)
    if is_yarn:
        settings["spark.yarn.am.extraJavaOptions"] = QUICK_JVM
        # Its start waits for these, a second or three each by default.
        settings["spark.yarn.clientLaunchMonitorInterval"] = "50ms"
        settings["spark.yarn.scheduler.initial-allocation.interval"] = "50ms"
    return settings
