"""The Spark application of this process: the user's, if one is active, or else one that MLoop starts."""

from __future__ import annotations

import atexit
import importlib.util
import os
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mloop.base import resources
from mloop.base.errors import JobFailed, Refused
from mloop.base.options import Options
from mloop.engines.sharing import Sight
from mloop.engines.spark import bootstrap, settings, warmup, yarn
from mloop.engines.spark.depot import Depot
from mloop.fs import hadoop_site
from mloop.fs.scratch import Scratch
from mloop.shipping.variables import temporarily

if TYPE_CHECKING:
    from pyspark import SparkContext

    from mloop.shipping.layers import Layer


_PYTHON = "spark.pyspark.python"


def require_extra() -> None:
    if not all(importlib.util.find_spec(name) for name in ("pyspark", "packaging")):
        raise Refused('Spark needs MLoop\'s `spark` extra: in its source folder, pip install ".[spark]"')


def java_complaint(error: Exception) -> str:
    """Return what a JVM's exception says, without its stack."""
    lines = str(getattr(error, "java_exception", error)).splitlines()
    return "\n".join([line for line in lines if line.strip() and not line.startswith("\t")][:8])


def _site(master: str) -> dict[str, str]:
    """Return Hadoop's settings, if this Spark goes with a Hadoop cluster."""
    if master == "yarn" or (not settings.is_local(master) and os.environ.get("HADOOP_CONF_DIR")):
        return hadoop_site.read_site(hadoop_site.conf_folder())
    return {}


class Application:
    def __init__(self, context: SparkContext, scratch: Scratch, layers: Sequence[str] = ()) -> None:
        """`layers` are those that executors have from their start."""
        from pyspark import cloudpickle

        cloudpickle.register_pickle_by_value(bootstrap)  # type: ignore[no-untyped-call]
        self.context = context
        self.conf: dict[str, str] = dict(context.getConf().getAll())
        self.is_local = settings.is_local(self.conf["spark.master"])
        self.site = _site(self.conf["spark.master"])
        self.depot = Depot()
        self.compilers: set[str | None] = set()
        """The versions of the compiler's library that tasks have found on their nodes."""
        self.archive: warmup.ClassArchive | None = None
        self._lock = threading.Lock()
        self._scratch = scratch
        # Spark refuses a second file of one name, and a notebook may have imported MLoop anew.
        self._layers = {*layers, *map(os.path.basename, context.listFiles)}

    @property
    def slots(self) -> int:
        """How many tasks run at once, when all the executors that were asked for have come."""
        conf = self.conf
        asked = int(conf.get("spark.executor.instances", 0)) * int(conf.get("spark.executor.cores", 1))
        return asked if asked and not self.is_local else self.context.defaultParallelism

    @property
    def tries(self) -> int:
        """How many attempts Spark gives a task."""
        if self.is_local:
            return int(self.conf["spark.master"].rstrip("]").partition(",")[2] or 1)
        return int(self.conf.get("spark.task.maxFailures", 4))

    def _ask(self, question: Callable[[Any], Any], about: object) -> list[Any]:
        """Return the executors' answers, as far as a task for each slot reaches them."""
        from py4j.protocol import Py4JError

        try:
            return self.context.parallelize([about] * self.slots, self.slots).map(question).collect()
        except Py4JError as error:
            raise JobFailed(f"Spark cannot run Python on its executors: {java_complaint(error)}") from None

    def look(self, paths: Sequence[str]) -> dict[str, list[Sight]]:
        """Return what the executors see at some paths."""
        return dict(self._ask(bootstrap.look, paths)) if paths and not self.is_local else {}

    def _nodes_have_compiler(self) -> bool:
        """One that lacks it after all only runs its tasks in the interpreter."""
        if not self.compilers:
            self.compilers.update(self._ask(bootstrap.compiler_version, None))
        return self.compilers == {bootstrap.compiler_version()}

    def needs_compiler(self, is_worth_it: bool) -> bool:
        """Say whether a job's layers should have the compiler's library, which takes seconds to send."""
        with self._lock:
            is_sent = any(name.startswith("compiler-") for name in self._layers)
        return is_sent or (is_worth_it and not self._nodes_have_compiler())

    def send(self, layers: Sequence[Layer]) -> dict[str, str]:
        """Have Spark bring layers to every executor, now or later. Return their names by role."""
        with self._lock:
            for layer in layers:
                if layer.name not in self._layers:
                    folder = Path(tempfile.mkdtemp(dir=self._scratch.path))
                    (folder / layer.name).symlink_to(layer.build(folder))
                    self.context.addFile(f"file://{folder}/{layer.name}")
                    self._layers.add(layer.name)
        return {layer.role: layer.name for layer in layers}


_lock = threading.Lock()
_current: Application | None = None


def application_for(options: Options) -> Application:
    """Return the running application, having started one if there is none. Refuse what it cannot heed."""
    global _current
    from pyspark import SparkContext

    with _lock:
        if (active := SparkContext._active_spark_context) is None:
            _refuse_connect()
            _current = _start(options)
            # Spark and MLoop add to some settings, which still count as they were given.
            _current.conf |= _given(options) | {"spark.master": _current.conf["spark.master"]}
        elif _current is None or _current.context is not active:
            _current = Application(active, Scratch())
        _refuse_other_settings(_current, options)
        return _current


def _refuse_other_settings(application: Application, options: Options) -> None:
    running = {"spark.yarn.queue": "default", **application.conf, _PYTHON: application.context.pythonExec}
    for name, value in _given(options).items():
        if running.get(name) != value and (name, value) != ("spark.master", "local[*]"):
            conflict = f"{name}={running.get(name, '')}, so it cannot be {value} for this job"
            if settings.is_secret(name):
                conflict = f"another value of {name}"
            raise Refused(f"Spark is already running with {conflict}. Set it where the session starts")


def _refuse_connect() -> None:
    connect = sys.modules.get("pyspark.sql.connect.session")
    if os.environ.get("SPARK_REMOTE") or (connect and connect.SparkSession.getActiveSession()):
        raise Refused(
            "MLoop needs RDDs, which a Spark Connect session does not offer. Run it where the cluster's "
            "spark-submit works, or give --master and unset SPARK_REMOTE"
        )


def _given(options: Options) -> dict[str, str]:
    own = {name: value for name, value in options.properties.items() if name.startswith("spark.")}
    named = {"spark.master": options.master, "spark.yarn.queue": options.queue, _PYTHON: options.node_python}
    return own | {name: value for name, value in named.items() if value}


def _may_use_yarn(options: Options) -> bool:
    """Before the JVM runs, a master in the user's files is not known."""
    if master := _given(options).get("spark.master"):
        return master == "yarn"
    return os.path.isfile(os.path.expandvars("$HADOOP_CONF_DIR/core-site.xml"))


def _variables(options: Options, home: str, log: str, archive: warmup.ClassArchive) -> dict[str, str]:
    """Return the variables for `spark-submit`."""
    flags = [settings.QUICK_JVM]
    conf = os.environ.get("SPARK_CONF_DIR") or f"{home}/conf"
    if not os.path.exists(conf):  # It leads the class path, and Java uses no archive after a folder.
        flags.append(archive.driver_flags)
    if not os.path.exists(f"{conf}/log4j2.properties"):
        Path(f"{log}.properties").write_text(settings.LOG4J.format(log))
        flags.append(f"-Dlog4j2.configurationFile={Path(f'{log}.properties').as_uri()}")
    variables = {"SPARK_SUBMIT_OPTS": " ".join([*flags, os.environ.get("SPARK_SUBMIT_OPTS", "")])}
    if _may_use_yarn(options):
        variables["HADOOP_CONF_DIR"] = str(hadoop_site.conf_folder())
        if "PYSPARK_ARCHIVES_PATH" not in os.environ:
            variables["PYSPARK_ARCHIVES_PATH"] = warmup.python_archives(home)
    return variables


@contextmanager
def _launching(variables: dict[str, str]) -> Iterator[None]:
    """Set some variables, and keep this process's own handling of Ctrl-C."""
    with ExitStack() as undo:
        undo.enter_context(temporarily(variables))
        # It warns of versions of pandas, which MLoop's tasks do not use.
        undo.enter_context(warnings.catch_warnings(action="ignore", category=FutureWarning))
        if threading.current_thread() is threading.main_thread():
            undo.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        yield


def _start(options: Options) -> Application:
    from py4j.protocol import Py4JError
    from pyspark import SparkConf, SparkContext
    from pyspark.find_spark_home import _find_spark_home

    scratch, archive, variables = Scratch(), None, {}
    # In cluster mode on YARN, the JVM has started this process, on a node that need not have Spark's folder.
    if not {"PYSPARK_GATEWAY_PORT", "CONTAINER_ID"} <= os.environ.keys():
        home = _find_spark_home()
        archive = warmup.ClassArchive(home, scratch.path, "yarn" if _may_use_yarn(options) else "plain")
        variables = _variables(options, home, f"{scratch.path}/spark.log", archive)
    given = [("spark.ui.showConsoleProgress", "false"), *_given(options).items()]
    # These go on the JVM's command line, which every account can read.
    public = [(name, value) for name, value in given if not settings.is_secret(name)]
    try:
        with _launching(variables):
            # Only the JVM knows what spark-defaults.conf and spark-submit have set.
            SparkContext._ensure_initialized(conf=SparkConf(False).setAll(public))
            conf = SparkConf().setAll(given)
            if conf.get("spark.master", "local[*]") == "local[*]":
                conf.setMaster(f"local[{options.workers or resources.cores()},{options.crash_attempts}]")
            if conf.get("spark.app.name", "pyspark-shell") == "pyspark-shell":
                conf.setAppName("MLoop")
            own = dict(conf.getAll())
            site = _site(own["spark.master"])
            jvm: Any = SparkContext._jvm
            if archive:
                archive.fit(jvm.System.getProperty("java.class.path"))
            chosen = settings.defaults(own, options, site)
            demanded = settings.demanded(own, options)
            final = {name: value for name, value in demanded.items() if name not in options.properties}
            layers: list[str] = []
            if settings.is_local(own["spark.master"]):
                chosen["spark.local.dir"] = scratch.path  # Spark's default pays no heed to TMPDIR.
            # In cluster mode, YARN has the application's files already.
            elif own["spark.master"] == "yarn" and archive:
                layers, final["spark.yarn.dist.archives"] = yarn.with_layers(own, options, site)
                chosen |= yarn.shortcuts(own, options, site, archive)
            context = SparkContext(conf=conf.setAll([*(chosen | own | final).items()]))
    except (Py4JError, RuntimeError) as error:
        raise Refused(f"Spark did not start: {java_complaint(error)}\n`mloop doctor spark` checks") from None
    if archive:
        atexit.register(archive.wait)
    atexit.register(context.stop)
    version = "python{}.{}".format(*sys.version_info)
    usual = sys.executable if settings.is_local(own["spark.master"]) else version
    context.pythonExec = own.get(_PYTHON) or os.environ.get("PYSPARK_PYTHON") or usual
    application = Application(context, scratch, layers)
    application.archive = archive
    return application
