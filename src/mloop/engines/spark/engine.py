"""The Spark engine: where scratch and inputs go, and what travels to the executors."""

import functools
import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

from mloop import fs
from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.engines import hdfs_home
from mloop.engines.base import Capabilities, Engine, Submission
from mloop.engines.commit import attempts_folder, commit
from mloop.engines.sharing import Sharing
from mloop.engines.spark import bootstrap, depot
from mloop.engines.spark.application import Application, application_for, require_extra
from mloop.engines.spark.messages import Order
from mloop.fs import hdfs
from mloop.fs.hdfs_settings import user_name
from mloop.fs.scratch import Scratch


@functools.cache
def _sharing(application: Application) -> Sharing:
    return Sharing(application.look)


class SparkEngine(Engine):
    capabilities = Capabilities(ships_files=True, own_properties="spark.")
    # A task costs some tens of milliseconds.
    tasks_per_slot = 1

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        require_extra()
        if options.workers == 0:
            raise Refused("--workers 0 is for the local engine; on Spark it says how many tasks run at once")
        for name in options.properties:
            if not name.startswith("spark.") and name != "mloop.home":
                raise Refused(
                    f"-D {name} is not one of Spark's settings; Hadoop's are spark.hadoop.NAME there"
                )

    @cached_property
    def _application(self) -> Application:
        return application_for(self.options)

    @cached_property
    def _home(self) -> hdfs_home.Home | None:
        site = self._application.site
        has_hdfs = hdfs.on_hdfs(site.get("fs.defaultFS", "")) or "mloop.home" in self.options.properties
        return hdfs_home.Home(site, self.options) if has_hdfs else None

    @cached_property
    def slots(self) -> int:
        return self._application.slots

    def scratch(self) -> Scratch:
        return self._home.scratch() if self._home else _sharing(self._application).scratch()

    def place(self, paths: Sequence[str], scratch: Scratch) -> Sequence[str]:
        if self._home:
            return hdfs_home.place(paths, scratch, lambda path: fs.scheme(path) != "file")
        return _sharing(self._application).place(paths, scratch)

    def _reaches(self, directory: str) -> bool:
        if fs.scheme(directory) != "file":
            return True
        return not self._home and _sharing(self._application).blind_worker(directory) is None

    def run(self, submission: Submission) -> None:
        from mloop.engines.spark.job import SparkJob

        application, directory = self._application, submission.directory
        with ExitStack() as cleanup:
            notices = self.scratch()
            cleanup.callback(notices.remove)
            attempts = attempts_folder(directory) if directory else ""
            if directory and not self._reaches(directory):
                staging = self.scratch()
                cleanup.callback(staging.remove)
                attempts = staging.path
            call, order = self._pack(submission, attempts, notices.path, cleanup)
            SparkJob(application, submission, self.options, notices.path).run(call, pickle.dumps(order))
            if directory:
                commit([*submission.history.map_reports, *submission.history.reduce_reports], directory)
        if application.archive:
            application.archive.write()

    def _pack(
        self, submission: Submission, attempts: str, notices: str, cleanup: ExitStack
    ) -> tuple[Callable[..., Any], Order]:
        application, payload, plan = self._application, submission.payload, submission.plan
        tries = Options(attempts=self.options.attempts)
        order = Order(
            payload, plan.stage_files, bool(plan.reducers), attempts, notices, tries, application.tries, {}
        )
        if application.is_local:
            return partial(bootstrap.call, {}, payload.path), order
        from mloop.shipping import bundle
        from mloop.shipping.packages import Platform

        layers = bundle.layers_for(
            submission.needs,
            plan.stage_files,
            payload.files,
            Platform.named(self.options.platform),
            "hadoop",
            compiler=application.needs_compiler(bundle.compiles(plan, sum(submission.history.split_sizes))),
        )
        hadoop = dict(hdfs.client_settings())
        if hadoop.get("hadoop.security.authentication", "simple") == "simple":
            hadoop["mapreduce.job.user.name"] = user_name(hadoop)
        passing = [layer for layer in layers if layer.role in depot.ROLES]
        lasting = [layer for layer in layers if layer.role not in depot.ROLES]
        offer, held = application.depot.offer(payload.arrays, passing, self.scratch)
        cleanup.callback(held.clear)
        order = order._replace(
            payload=bundle.for_nodes(payload, submission.needs),
            hadoop=hadoop,
            offer=offer,
            compiler=bootstrap.compiler_version() if plan.compiles else None,
        )
        return partial(bootstrap.call, application.send(lasting), ()), order
