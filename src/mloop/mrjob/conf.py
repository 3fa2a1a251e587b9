"""The public name of `mloop.compat.mrjob.conf`."""

from mloop.compat.mrjob.conf import *  # noqa: F403
