"""mrjob's interface on MLoop's engines. Import from here, or from the submodules that mrjob has."""

from mloop.compat.mrjob.aliases import explain_missing_modules
from mloop.compat.mrjob.compat import jobconf_from_env
from mloop.compat.mrjob.job import MRJob
from mloop.compat.mrjob.protocol import (
    BytesProtocol,
    BytesValueProtocol,
    JSONProtocol,
    JSONValueProtocol,
    PickleProtocol,
    PickleValueProtocol,
    RapidJSONProtocol,
    RapidJSONValueProtocol,
    RawProtocol,
    RawValueProtocol,
    ReprProtocol,
    ReprValueProtocol,
    SimpleJSONProtocol,
    SimpleJSONValueProtocol,
    StandardJSONProtocol,
    StandardJSONValueProtocol,
    TextProtocol,
    TextValueProtocol,
    UltraJSONProtocol,
    UltraJSONValueProtocol,
)
from mloop.compat.mrjob.step import (
    JarStep,
    MRStep,
    SparkJarStep,
    SparkScriptStep,
    SparkStep,
    StepFailedException,
)
from mloop.mrjob import compat as compat
from mloop.mrjob import job as job
from mloop.mrjob import protocol as protocol
from mloop.mrjob import step as step

__all__ = [
    "BytesProtocol",
    "BytesValueProtocol",
    "JSONProtocol",
    "JSONValueProtocol",
    "JarStep",
    "MRJob",
    "MRStep",
    "PickleProtocol",
    "PickleValueProtocol",
    "RapidJSONProtocol",
    "RapidJSONValueProtocol",
    "RawProtocol",
    "RawValueProtocol",
    "ReprProtocol",
    "ReprValueProtocol",
    "SimpleJSONProtocol",
    "SimpleJSONValueProtocol",
    "SparkJarStep",
    "SparkScriptStep",
    "SparkStep",
    "StandardJSONProtocol",
    "StandardJSONValueProtocol",
    "StepFailedException",
    "TextProtocol",
    "TextValueProtocol",
    "UltraJSONProtocol",
    "UltraJSONValueProtocol",
    "jobconf_from_env",
]

__version__ = "0.7.4"
"""The release of mrjob that this follows."""

explain_missing_modules()
