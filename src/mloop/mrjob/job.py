"""The public name of `mloop.compat.mrjob.job`, with the other names that jobs import from mrjob's."""

from mloop.compat.mrjob.job import MRJob
from mloop.compat.mrjob.protocol import JSONProtocol, RawValueProtocol
from mloop.compat.mrjob.step import MRStep, SparkStep, StepFailedException

__all__ = ["JSONProtocol", "MRJob", "MRStep", "RawValueProtocol", "SparkStep", "StepFailedException"]
