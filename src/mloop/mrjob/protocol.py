"""The public name of `mloop.compat.mrjob.protocol`."""

from mloop.compat.mrjob.protocol import *  # noqa: F403
from mloop.compat.mrjob.protocol import _KeyCachingProtocol as _KeyCachingProtocol
