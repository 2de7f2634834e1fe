"""Reading a `torch.export` archive without running anything that it holds.

torch's own reader unpickles, evaluates sizes and guards as Python, loads compiled libraries, and
writes the file's names into source code. So it is given a new archive, of only the parts that
`export` writes, each of them checked.
"""

import io
import json
import re
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import torch

from ms2torch.formats.files import Damaged

_JSON = r"models/model\.json|data/(weights|constants)/model_(weights|constants)_config\.json"
_DATA = (
    r"archive_format|archive_version|byteorder|\.data/(version|serialization_id)"
    r"|data/weights/weight_\d+|data/constants/tensor_\d+"
)
_SAMPLES = "data/sample_inputs/model.pt"

_NAME = re.compile(r"[\w.$+-]*")
_SIZE_WORDS = "Symbol Integer Add Mul Pow Max Min Mod FloorDiv PythonMod Equality Unequality"
_SIZE_WORDS += " GreaterThan LessThan StrictGreaterThan StrictLessThan And Or Not"
_SIZE = re.compile(
    rf"(\b({_SIZE_WORDS.replace(' ', '|')})\(|'[a-z]+\d+'|\b[a-z]+=(True|False)|[-\d, )])*"
)
_TARGET = re.compile(
    r"torch\.ops\.(aten|prims|ms2torch)\.(?!from_file|save|_print)"
    r"(_?[a-z]\w*|__[ir]?(and|or|xor|[lr]shift)__)\.[a-zA-Z]\w*"
    r"|torch\.ops\.higher_order\.wrap_with_(set_grad_enabled|autocast)"
    r"|_operator\.(getitem|add|sub|mul|neg|floordiv|truediv|mod|pow|and_|or_|eq|ne|lt|le|gt|ge)"
    r"|torch\.sym_(max|min|not|float|int|ite)"
)
#: torch only looks these up, or writes them between double quotes. A weight may have any name.
_QUOTED = ("as_string", "fqn", "parameter_name", "buffer_name", "tensor_constant_name")
_CONTAINERS = (None, "builtins.tuple", "builtins.list", "builtins.dict")


def _expect(holds: object, what: str, value: object) -> None:
    if not holds:
        raise Damaged(f"it holds {what} that could run code: {value!r:.80}")


def _check_structure(spec: Any) -> None:
    _expect(spec["type"] in _CONTAINERS, "a container", spec["type"])
    for key in json.loads(spec["context"] or "null") or ():
        _expect(type(key) is int or (type(key) is str and _NAME.fullmatch(key)), "a key", key)
    for child in spec["children_spec"]:
        _check_structure(child)


def _checked(value: object, key: str = "") -> Any:
    """`value`, without the notes and guards that running it does not need."""
    if key in ("metadata", "guards_code"):
        return type(value)()
    _expect(key != "use_pickle" or not value, "a pickle", key)
    if isinstance(value, dict):
        return {_checked(name, "fqn"): _checked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_checked(item, key) for item in value]
    if not isinstance(value, str):
        return value
    if key in ("in_spec", "out_spec"):
        _check_structure(json.loads(value)[1])
    elif key in ("target", "as_operator"):
        _expect(_TARGET.fullmatch(value), "an operation", value)
    elif key == "expr_str":
        _expect(_SIZE.fullmatch(value), "a size", value)
    elif key in _QUOTED:
        _expect(not re.search(r'["\\\n\r]', value), "a string", value)
    else:
        _expect(_NAME.fullmatch(value), "a name", value)
    return value


def _samples(content: bytes) -> bytes:
    """The example inputs, which torch would unpickle freely if its safe reader refused them."""
    try:
        samples = torch.load(io.BytesIO(content), "cpu", weights_only=True)
    except Exception:
        raise Damaged("its example inputs are not plain tensors, and could run code") from None
    args, keywords = samples
    _expect(not keywords, "keywords", keywords)
    for value in args:
        _check_sample(value)
    torch.save(samples, saved := io.BytesIO())
    return saved.getvalue()


def _check_sample(value: object) -> None:
    """torch writes guards on them as source code."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, (tuple, list)):
        for item in value:
            _check_sample(item)
    elif not isinstance(value, (torch.Tensor, int, float, type(None))):
        _expect(type(value) is str and _NAME.fullmatch(value), "an example input", value)


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def read(path: Path) -> torch.export.ExportedProgram:
    with tempfile.TemporaryFile() as file:
        try:
            with zipfile.ZipFile(path) as given, zipfile.ZipFile(file, "w") as clean:
                parts = {name.partition("/")[2]: name for name in given.namelist()}
                _expect_whole(parts)
                for part, name in parts.items():
                    with clean.open(f"archive/{part}", "w", force_zip64=True) as copy:
                        if re.fullmatch(_JSON, part):
                            copy.write(json.dumps(_checked(json.loads(given.read(name)))).encode())
                        elif part == _SAMPLES:
                            copy.write(_samples(given.read(name)))
                        else:
                            _expect(re.fullmatch(_DATA, part), "a part", part)
                            with given.open(name) as source:
                                shutil.copyfileobj(source, copy)
        except (zipfile.BadZipFile, json.JSONDecodeError, RecursionError) as error:
            raise Damaged(f"it is damaged ({error})") from None
        file.seek(0)
        return torch.export.load(file)


def _expect_whole(parts: dict[str, str]) -> None:
    if not {"models/model.json", _SAMPLES, "archive_format"} <= parts.keys():
        raise Damaged("it is a zip archive of something else")
