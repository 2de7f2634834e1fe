"""`mindspore.log`, on the `mindspore` logger. GLOG_v sets its level."""

import logging
import os

__all__ = ["critical", "debug", "error", "get_level", "info", "logging", "warning"]

_LEVELS = {"0": "DEBUG", "1": "INFO", "2": "WARNING", "3": "ERROR", "4": "CRITICAL"}


def get_level() -> str:
    return os.environ.get("GLOG_v", "2")  # noqa: SIM112 (MindSpore spells it so)


_logger = logging.getLogger("mindspore")
_logger.setLevel(_LEVELS.get(get_level(), "WARNING"))
_logger.propagate = False
_handler = logging.StreamHandler()
_handler.setFormatter(logging.Formatter("[%(levelname)s] %(filename)s:%(lineno)d %(message)s"))
_logger.addHandler(_handler)

debug, info, warning = _logger.debug, _logger.info, _logger.warning
error, critical = _logger.error, _logger.critical
