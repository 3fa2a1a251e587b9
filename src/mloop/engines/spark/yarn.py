"""What a Spark that MLoop starts on YARN takes along."""

from collections.abc import Mapping

from mloop.base.options import Options
from mloop.engines.hdfs_home import Home
from mloop.engines.spark import settings
from mloop.engines.spark.warmup import ClassArchive
from mloop.fs.scratch import Scratch

_staging: list[Scratch] = []
"""Held, so that the folders go with the process and no sooner."""


def with_layers(own: Mapping[str, str], options: Options, site: Mapping[str, str]) -> tuple[list[str], str]:
    """Return the layers that every job needs, and the archives for YARN's cache: those and the user's."""
    from mloop.shipping import pickling, store
    from mloop.shipping.bundle import layers_for
    from mloop.shipping.packages import Platform

    layers = layers_for(
        pickling.Snapshot(None).dumps(None)[1], (), (), Platform.named(options.platform), "hadoop"
    )
    urls = store.upload(layers, f"{Home(site, options).made()}/layers")
    archives = [own.get("spark.yarn.dist.archives"), *(f"{urls[each.role]}#{each.name}" for each in layers)]
    return [layer.name for layer in layers], ",".join(filter(None, archives))


def shortcuts(
    own: Mapping[str, str], options: Options, site: Mapping[str, str], archive: ClassArchive
) -> dict[str, str]:
    """Return the settings that make the start quicker if the cluster is on this machine."""
    if not settings.is_on_this_machine("yarn", site):
        return {}
    _staging.append(staging := Home(site, options).scratch())
    chosen = {
        # The driver is the application master too, which spares a JVM.
        "spark.yarn.unmanagedAM.enabled": "true",
        # Executors would inherit the driver's, and import the PySpark there, which has no bytecode.
        "spark.executorEnv.SPARK_HOME": "",
        # No other master outlives a killed driver, to clear Spark's usual folder.
        "spark.yarn.stagingDir": staging.path,
    }
    if not {"spark.yarn.jars", "spark.yarn.archive"} & own.keys():
        chosen["spark.yarn.jars"] = f"local:{archive.jars}/*"
        chosen["spark.executor.extraClassPath"] = archive.class_path
        chosen["spark.executor.defaultJavaOptions"] = f"{settings.QUICK_JVM} {archive.use}"
    return chosen
