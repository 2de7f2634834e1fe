"""What the weight formats share: replacing a file whole, and saying what a wrong file is."""

import contextlib
import importlib
import os
import re
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_GET_AGAIN = "If it is cut short or damaged, download or save it again."

#: A MindIR file's version, then its producer.
MINDIR_START = rb"\n.[\d.]+\x12\tMindSpore"

#: How files begin, each with what it is and the way out.
_SIGNATURES = (
    (rb"\Z", "empty", "Download or save it again."),
    (
        rb"version https://git-lfs",
        "a Git LFS pointer",
        "Run `git lfs pull` to get the real file.",
    ),
    (
        rb"(?i)(\xef\xbb\xbf|\xff\xfe)?\s*<(!doctype|html|head|body|\?xml|!--|script|error)",
        "an HTML or XML page, such as a server's error page",
        "Download it again, from the file's own address.",
    ),
    (
        rb"PK\x03\x04.*data\.pkl|\x80[\x02-\x05].{0,9}\x8a\x0al\xfc\x9cF",
        "a PyTorch file",
        "`ms2torch convert` reads it.",
    ),
    (MINDIR_START, "a MindIR file", "Read it with mindspore.load, and with no key."),
    (rb"PK\x03\x04", "a zip archive", "Unpack it first."),
    (rb"\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd", "a compressed file", "Unpack it first."),
    (rb'.{8}\{"(compression|header)_size"', "a MindRecord file", "Read it with MindDataset."),
    (
        rb'.{4}\x00{4}\{\s*"',
        "a safetensors file",
        "Give it a name that ends in .safetensors, and load it with format='safetensors'.",
    ),
    (
        rb"[\xd8-\xda]\x5e\x3a\x7f",
        "an encrypted file",
        "Pass its key and mode to load_checkpoint or load, as dec_key and dec_mode.",
    ),
    (
        rb"\n.{1,5}\n.*\x12.(B?Float\d|U?Int\d|Bool|Complex\d|str)",
        "a MindSpore checkpoint",
        "Give it a name that ends in .ckpt, and load it with no key and no format.",
    ),
    (rb"\x80[\x02-\x05]", "a Python pickle", "Save the weights with torch.save."),
    (rb"\x93NUMPY", "a NumPy file", "Read it with numpy.load."),
    (rb"\x89HDF", "an HDF5 file", "Read it with h5py."),
    (rb"\x00{16}", "filled with zeros", "Download or save it again."),
    (rb"[\t\n\r -~]+\Z", "a text file", "Open it to see what it says."),
)


class Damaged(ValueError):
    """What is wrong with a file's contents. `unreadable` adds its name."""


def unreadable(path: Path, expected: str, problem: object, advice: str = _GET_AGAIN) -> ValueError:
    """The error for a file that should have been `expected`, and has `problem`."""
    with path.open("rb") as file:
        head = file.read(512)
    for pattern, kind, way_out in _SIGNATURES:
        if re.match(pattern, head, re.DOTALL):
            if kind != expected:
                return ValueError(f"'{path}' is not {expected}: it seems to be {kind}.\n{way_out}")
            break
    return ValueError(f"'{path}' cannot be read as {expected}: {problem}.\n{advice}")


@contextlib.contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is complete.

    It ends with the permissions `mode`, or those of the old file, and is never open to more people.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".ms2torch-{secrets.token_hex(6)}.tmp")
    try:
        if mode is None and target.exists():
            mode = stat.S_IMODE(target.stat().st_mode)
        draft.touch(0o666 if mode is None else mode | stat.S_IWUSR, exist_ok=False)
        mode = stat.S_IMODE(draft.stat().st_mode) if mode is None else mode
        yield draft
        draft.chmod(mode)
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise OSError(f"cannot write '{path}': {error}") from None
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def from_extra(module: str, extra: str = "weights") -> Any:
    """A module of a library that an extra installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs the package {module.partition('.')[0]}.\n"
            f"  Install it with: pip install 'ms2torch[{extra}]'",
            name=error.name,
        ) from None
