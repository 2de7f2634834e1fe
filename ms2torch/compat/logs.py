"""`mindspore.log`, on the `mindspore` logger. GLOG_v sets its level."""

import functools
import logging
import os
from collections.abc import Callable
from typing import Any, ClassVar

__all__ = [
    "critical",
    "debug",
    "error",
    "get_level",
    "get_log_config",
    "info",
    "logging",
    "warning",
]

_LEVELS = {"0": "DEBUG", "1": "INFO", "2": "WARNING", "3": "ERROR", "4": "CRITICAL"}


def get_level() -> str:
    return os.environ.get("GLOG_v", "2")  # noqa: SIM112 (MindSpore spells it so)


def get_log_config() -> dict[str, str]:
    return {"GLOG_v": get_level(), "GLOG_logtostderr": "1"}


_logger = logging.getLogger("mindspore")
_logger.setLevel(_LEVELS.get(get_level(), "WARNING"))
_logger.propagate = False
_handler = logging.StreamHandler()
_handler.setFormatter(logging.Formatter("[%(levelname)s] %(filename)s:%(lineno)d %(message)s"))
_logger.addHandler(_handler)

debug, info, warning = _logger.debug, _logger.info, _logger.warning
error, critical = _logger.error, _logger.critical


def _get_logger() -> logging.Logger:
    return _logger


class _LogActionOnce:
    """A decorator, after whose first call for a key no more warnings are logged in such calls."""

    _called: ClassVar[set[str]] = set()

    def __init__(self, logger: object, key: str, no_warning: bool = False) -> None:
        self._key, self._is_silent = key, no_warning

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*args: Any, **keywords: Any) -> Any:
            level = _logger.level
            if self._is_silent or self._key in self._called:
                _logger.setLevel(max(level, logging.ERROR))
            self._called.add(self._key)
            try:
                return function(*args, **keywords)
            finally:
                _logger.setLevel(level)

        return wrapper
