"""mrjob itself, with which these tests compare."""

import sys

import pytest


def need_mrjob():
    """Skip a test, or a module of them, on a Python that mrjob does not support."""
    if sys.version_info >= (3, 12):
        # It needs distutils, which only setuptools still has, and pipes, which Python 3.13 dropped.
        pytest.importorskip(
            "mrjob.sim", reason="mrjob cannot be imported on this Python", exc_type=ImportError
        )
