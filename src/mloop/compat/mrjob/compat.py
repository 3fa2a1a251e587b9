"""Reading a job's properties in a task."""

import os
from typing import Any

from mloop.languages.commands.variables import variable_names


def jobconf_from_env(variable: str, default: Any = None) -> Any:
    """Return a property, such as `mapreduce.map.input.file`, by its old or its new name."""
    return next((os.environ[name] for name in variable_names(variable) if name in os.environ), default)
