"""The public name of `mloop.compat.mrjob.step`."""

from mloop.compat.mrjob.step import *  # noqa: F403
