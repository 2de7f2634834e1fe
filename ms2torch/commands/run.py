"""`ms2torch run`. The program runs in a fresh `python`, so that it behaves exactly as under one.

This module is imported at the start of every process that the program makes, and must stay light.
"""

import importlib
import os
import shutil
import sys
from types import TracebackType

from ms2torch.compat import importing, numpy_aliases
from ms2torch.options import variable

STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
#: Set by `ms2torch compare`: its settings, with the folder where each process leaves its findings.
COMPARE_VARIABLE = "MS2TORCH_COMPARE"
#: Set by `ms2torch port`, for a run of the original program.
PORT_VARIABLE = "MS2TORCH_PORT"
_ONE_ITEM_ARRAYS = "only 0-dimensional arrays can be converted to Python scalars"
_OLDER_NUMPY = (
    "ms2torch: before 2.4, NumPy took an array of one item as a number, and old programs rely on "
    "that.\n  To run them unmodified: pip install 'numpy<2.4'"
)
#: glibc would hand freed tensors back to the system, and each step would fault their pages in anew.
#: Its caches of small blocks would also keep a freed tensor's place from being used again.
_MALLOC = {"mmap_threshold": 32 << 20, "trim_threshold": 256 << 20, "tcache_count": 0, "mxfast": 0}
MALLOC_TUNABLES = ":".join(f"glibc.malloc.{name}={value}" for name, value in _MALLOC.items())
_RANK_VARIABLES = {
    "RANK": ("RANK_ID", "OMPI_COMM_WORLD_RANK"),
    "WORLD_SIZE": ("RANK_SIZE", "OMPI_COMM_WORLD_SIZE"),
    "LOCAL_RANK": ("DEVICE_ID", "OMPI_COMM_WORLD_LOCAL_RANK"),
}


class UsageError(Exception):
    """The command line cannot be carried out."""


def environment(chosen: dict[str, str]) -> dict[str, str]:
    """The variables under which every Python process resolves `mindspore` to ms2torch."""
    found = dict(os.environ)
    found.update({variable(name): text for name, text in chosen.items()})
    found["MS2TORCH_PYTHON"] = sys.executable
    # torch would load torch-npu on import, and fail if CANN is missing.
    found.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
    found.setdefault("GLIBC_TUNABLES", MALLOC_TUNABLES)
    front = {
        "PYTHONPATH": [STARTUP],
        "PATH": [os.path.join(STARTUP, "bin"), os.path.dirname(sys.executable)],
    }
    for name, entries in front.items():
        found[name] = os.pathsep.join(filter(None, [*entries, found.get(name)]))
    return found


#: For `test` and `compare`. It also reaches the processes that they start, real MindSpore's too.
NO_TF32 = {"NVIDIA_TF32_OVERRIDE": "0"}


def command_line(words: list[str], variables: dict[str, str]) -> list[str]:
    """What to execute for a script, for `-m module`, or for any other command."""
    if not words:
        raise UsageError("nothing to run.\n  Name a script, `-m module` or a command.")
    first = words[0]
    if first in ("-m", "-c", "-u"):
        return [sys.executable, *words]
    if first.startswith("-"):
        raise UsageError(f"there is no option {first}.\n  See --help.")
    program = None if first.endswith(".py") else shutil.which(first, path=variables["PATH"])
    if program is not None:
        return [program, *words[1:]]
    if not os.path.exists(first):
        what = "script" if first.endswith(".py") else "script or command"
        raise UsageError(
            f"there is no {what} {first!r}.\n  Check the path, which starts from {os.getcwd()}."
        )
    return ["bash" if first.endswith(".sh") else sys.executable, *words]


def _users_part(trace: TracebackType | None) -> TracebackType | None:
    from ms2torch.core.errors import is_users_file

    if trace is None:
        return None
    rest = _users_part(trace.tb_next)
    if not is_users_file(trace.tb_frame.f_code.co_filename):
        return rest
    return TracebackType(rest, trace.tb_frame, trace.tb_lasti, trace.tb_lineno)


def _shorten_tracebacks() -> None:
    """Leave our frames out of an error that already names its cause and the user's line."""
    show = sys.excepthook

    def show_short(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        if hasattr(error, "ms2torch_located"):
            trace = _users_part(trace)
            error = error.with_traceback(trace)
        show(kind, error, trace)
        if kind is TypeError and _ONE_ITEM_ARRAYS in str(error):
            print(_OLDER_NUMPY, file=sys.stderr)

    sys.excepthook = show_short


def _name_the_rank() -> None:
    """Give what torchrun has set the names that MindSpore's launchers use."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        for ours, theirs in _RANK_VARIABLES.items():
            os.environ.update(dict.fromkeys(theirs, os.environ[ours]))


def start_process() -> None:
    _name_the_rank()
    importing.redirect()
    numpy_aliases.restore()
    _shorten_tracebacks()
    if os.environ.get(COMPARE_VARIABLE):
        importlib.import_module("ms2torch.commands.compare.watching").watch_process()
    if settings := os.environ.get(PORT_VARIABLE):
        importlib.import_module("ms2torch.commands.port.proof.watching").watch_process(settings)
    if os.environ.get("MS2TORCH_RECORD"):
        follower = importlib.import_module("ms2torch.commands.compare.follower")
        importlib.import_module("ms2torch.core.hardware.launching").forbid_tf32()
        follower.Follower(importlib.import_module("mindspore")).install()
