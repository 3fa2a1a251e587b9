"""Reading a job's properties in a task."""

import os
from collections.abc import Mapping
from typing import Any

from mloop.languages.commands.variables import property_names, variable_names


def jobconf_from_env(variable: str, default: Any = None) -> Any:
    """Return a property, such as `mapreduce.map.input.file`, by its old or its new name."""
    return next((os.environ[name] for name in variable_names(variable) if name in os.environ), default)


def jobconf_from_dict(jobconf: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """Return a property from a dict, by its old or its new name."""
    return next((jobconf[known] for known in property_names(name) if known in jobconf), default)
