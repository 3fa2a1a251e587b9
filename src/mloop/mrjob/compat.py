"""The public name of `mloop.compat.mrjob.compat`."""

from mloop.compat.mrjob.compat import *  # noqa: F403
