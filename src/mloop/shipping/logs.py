"""The driver's set-up of logging and warnings, as data from which a worker makes its own."""

import logging
import os
import re
import sys
import warnings
from typing import Any, NamedTuple

from mloop.shipping.pickler import is_picklable


class _Handler(NamedTuple):
    path: str | None
    """None stands for stderr, where a task's `print` goes too."""
    encoding: str | None
    level: int
    formatter: logging.Formatter | None
    filters: list[Any]


class _Logger(NamedTuple):
    level: int = logging.NOTSET
    propagate: bool = True
    disabled: bool = False
    filters: tuple[Any, ...] = ()
    handlers: tuple[_Handler | None, ...] = ()
    """None stands for a `NullHandler`."""


class Logs(NamedTuple):
    loggers: dict[str, _Logger]
    disabled_level: int
    level_names: dict[str, int]
    warnings: list[tuple[Any, ...]]


def _loggers() -> dict[str, logging.Logger]:
    named = list(logging.root.manager.loggerDict.items())
    return {"": logging.root} | {name: found for name, found in named if isinstance(found, logging.Logger)}


def _handlers(logger: logging.Logger) -> tuple[_Handler | None, ...]:
    found: list[_Handler | None] = []
    foreign = []
    for handler in logger.handlers:
        if isinstance(handler, logging.NullHandler):
            found.append(None)
        elif isinstance(handler, logging.FileHandler) or type(handler) is logging.StreamHandler:
            path, encoding = getattr(handler, "baseFilename", None), getattr(handler, "encoding", None)
            formatter = handler.formatter if is_picklable(handler.formatter) else None
            filters = list(filter(is_picklable, handler.filters))
            if path != os.devnull:
                found.append(_Handler(path, encoding, handler.level, formatter, filters))
        else:
            foreign.append(handler.level)
    # Those that hold a socket, a queue or a window stay in the driver, and stderr takes their place.
    if foreign and not any(handler and handler.path is None for handler in found):
        found.append(_Handler(None, None, min(foreign), None, []))
    return tuple(found)


def current() -> Logs:
    loggers = {
        name: _Logger(
            logger.level,
            logger.propagate,
            logger.disabled,
            tuple(filter(is_picklable, logger.filters)),
            _handlers(logger),
        )
        for name, logger in _loggers().items()
    }
    # Categories go by name, so that a filter alone makes no worker import a library.
    filters = [
        (action, message, category.__module__, category.__name__, module, line)
        for action, message, categories, module, line in warnings.filters
        for category in (categories if isinstance(categories, tuple) else [categories])
    ]
    return Logs(
        {name: logger for name, logger in loggers.items() if logger != _Logger() or not name},
        logging.root.manager.disable,
        logging.getLevelNamesMapping(),
        filters,
    )


def files() -> list[object]:
    """Return the open files of this process's handlers."""
    handlers = (handler for logger in _loggers().values() for handler in logger.handlers)
    return [handler.stream for handler in handlers if isinstance(handler, logging.FileHandler)]


def _made(sent: _Handler | None, shares_files: bool) -> logging.Handler:
    if sent is None:
        return logging.NullHandler()
    handler: logging.Handler = logging.StreamHandler()
    if sent.path and shares_files and os.path.isdir(os.path.dirname(sent.path)):
        handler = logging.FileHandler(sent.path, "a", sent.encoding, delay=True)
    handler.setLevel(sent.level)
    handler.setFormatter(sent.formatter)
    handler.filters = sent.filters
    return handler


def apply(logs: Logs, shares_files: bool) -> None:
    for name, level in logs.level_names.items():
        if name not in logging.getLevelNamesMapping():
            logging.addLevelName(level, name)
    for name in {*_loggers(), *logs.loggers}:
        logger, sent = logging.getLogger(name), logs.loggers.get(name, _Logger())
        for handler in logger.handlers:
            handler.close()
        logger.handlers = [_made(handler, shares_files) for handler in sent.handlers]
        logger.level, logger.propagate, logger.disabled = sent.level, sent.propagate, sent.disabled
        logger.filters = list(sent.filters)
    logging.disable(logs.disabled_level)  # This also clears what loggers remember of their levels.
    warnings.resetwarnings()
    for action, message, home, name, module, line in logs.warnings:
        if category := getattr(sys.modules.get(home), name, None):
            warnings.filterwarnings(action, _pattern(message), category, _pattern(module), line, append=True)


def _pattern(text: re.Pattern[str] | str | None) -> str:
    return re.escape(text) + r"\Z" if isinstance(text, str) else text.pattern if text else ""
