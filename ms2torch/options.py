"""The options that every command shares. This module does not import torch."""

import os
import re
from collections.abc import Callable

NEWEST = (2, 10)
#: Passes an inferred release on to the rest of a run's processes. It is UNKNOWN if nothing told.
INFERRED, UNKNOWN = "MS2TORCH_INFERRED_API", "unknown"

HELP = {
    "device": "auto, cpu, cuda[:N] or npu[:N]. auto follows the program's device_target.",
    "mode": "pynative or graph. Overrides how the program is executed, never what it means.",
    "fuse": "hot, always or never: when a graph is fused. Until it is hot, a call runs eagerly.",
    "verify_fusion": "sampled, always or never: which calls of a fused graph are checked.",
    "api": "The MindSpore release that the program was written for, 1.3 to 2.10. "
    "By default it is inferred from the project.",
    "strict": "Make any substitution an error.",
    "explain": "End with a table of what was captured and fused, and why anything was not.",
    "cuda_graphs": "Replay small fused graphs as CUDA graphs.",
}
_SWITCHES = ("strict", "explain", "cuda_graphs")
_PATTERNS = {
    "device": (r"auto|cpu|(cuda|npu)(:\d+)?", "auto, cpu, cuda, cuda:N, npu or npu:N"),
    "mode": ("pynative|graph", "pynative or graph"),
    "fuse": ("hot|always|never", "hot, always or never"),
    "verify_fusion": ("sampled|always|never", "sampled, always or never"),
    "api": (r"(1\.([3-9]|10)|2\.(\d|10))(\.\d+)?", "a MindSpore release from 1.3 to 2.10"),
    **dict.fromkeys(_SWITCHES, ("1|0|true|false|yes|no|on|off", "1 or 0")),
}


def variable(name: str) -> str:
    return f"MS2TORCH_{name.upper()}"


def checked(name: str, value: object, source: str | None = None) -> str:
    """An option's value as the text that its environment variable holds."""
    if name not in _PATTERNS:
        raise TypeError(f"{name!r} is not an option. The options are {', '.join(_PATTERNS)}.")
    if isinstance(value, float):
        raise TypeError(f"pass {name} as a string: as numbers, 2.1 and 2.10 are the same.")
    pattern, allowed = _PATTERNS[name]
    text = str(value).strip().lower()
    if not re.fullmatch(pattern, text):
        raise ValueError(f"{source or name} must be {allowed}, not {value!r}.")
    return text


class Options:
    """What the user chose. None leaves the choice to the program."""

    def __init__(self) -> None:
        self.device = "auto"
        self.mode: str | None = None
        self.fuse: str | None = None
        self.verify_fusion = "sampled"
        self.api: str | None = None
        #: What the project's source shows, for when `api` is not given.
        self.inferred: str | None = None
        self.strict = False
        self.explain = False
        self.cuda_graphs = False
        #: A test run sets this, since it asks about capture. Graphs are still fused only when hot.
        self.captures_at_once = False
        self.listeners: list[Callable[[], None]] = []
        self._has_read_environment = False

    def read_environment(self) -> None:
        """Take the options from their variables, the first time that it is called."""
        if not self._has_read_environment:
            given = {name: os.environ.get(variable(name)) for name in HELP}
            values = {n: checked(n, text, variable(n)) for n, text in given.items() if text}
            self._has_read_environment = True
            self.inferred = os.environ.get(INFERRED) or None
            self.update(**values)

    def update(self, **values: object) -> None:
        texts = {name: checked(name, v) for name, v in values.items() if v is not None}
        self.read_environment()
        for name, text in texts.items():
            setattr(self, name, text in ("1", "true", "yes", "on") if name in _SWITCHES else text)
        for listener in self.listeners:
            listener()

    @property
    def known_api(self) -> str | None:
        self.read_environment()
        return self.api or (None if self.inferred == UNKNOWN else self.inferred)

    @property
    def version(self) -> str:
        """What `mindspore.__version__` reports."""
        parts = self.known_api.split(".") if self.known_api else [str(part) for part in NEWEST]
        return ".".join([*parts, "0"][:3])

    @property
    def release(self) -> tuple[int, int]:
        major, minor, _ = self.version.split(".")
        return int(major), int(minor)


options = Options()
