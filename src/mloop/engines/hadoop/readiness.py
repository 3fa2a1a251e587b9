"""Whether the configured cluster can take a job, for `mloop doctor`."""

import sys

from mloop import fs
from mloop.base.errors import Refused
from mloop.base.options import Options
from mloop.engines.hadoop.asking import ask
from mloop.engines.hadoop.engine import HadoopEngine
from mloop.engines.hdfs_home import Home
from mloop.fs import hadoop_site
from mloop.fs.namenodes import Unreachable

_NO_RETRIES = ("-Dyarn.resourcemanager.connect.max-wait.ms=3000", "-Dipc.client.connect.max.retries=1")


def readiness(options: Options) -> str:
    """Describe the cluster, or refuse with what is wrong. Nothing is written to it."""
    engine = HadoopEngine(options)
    root, mapred = engine.site["fs.defaultFS"], hadoop_site.mapred_command()
    try:
        fs.exists(Home(engine.site, options).path)
    except Unreachable as error:
        raise Refused(
            f"{error.strerror}\nStart the cluster; one on this machine with `mloop cluster up`"
        ) from None
    except OSError as error:
        raise Refused(str(error)) from None
    ask(mapred, "queue", *_NO_RETRIES, "-list")
    return (
        f"HDFS at {root} and YARN answer, as configured in {hadoop_site.conf_folder()}\n"
        f"Each node needs Bash and Python {sys.version_info.major}.{sys.version_info.minor}"
    )
