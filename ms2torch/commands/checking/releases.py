"""Which release a project was written for, and which of its calls depend on that."""

import ast
import re
from collections.abc import Iterable
from typing import NamedTuple

from ms2torch.options import NEWEST

Release = tuple[int, int]
OLDEST = (1, 3)
_PIN = re.compile(
    r"mindspore(?:[-_](?:gpu|ascend|cpu|dev))?\s*(==|>=|~=|=)\s*(\d)\.(\d+)", re.IGNORECASE
)
#: Patterns for a name, or for `name(keyword=`, with the releases that have it.
_SIGNS: list[tuple[str, Release, Release]] = [
    (r"\.[cp]y?_transforms\b|\.ms_function$|\(column_order=|\(enable_sparse=", OLDEST, (1, 10)),
    (
        r"\.TensorAdd$|\.GatherV2$|\.Pack$|\._Loss$|\.Validator\b|\.Rel\b|\.compression\b",
        OLDEST,
        (1, 10),
    ),
    (r"\.ControlDepend$|\.ScalarToArray$|\(enable_auto_mixed_precision=", OLDEST, (1, 10)),
    (r"^mindspore\.(set_context|Model|GRAPH_MODE|PYNATIVE_MODE)$", (1, 5), NEWEST),
    (r"\.dataset\.(vision|transforms)\.[A-Z]\w*[a-z]$", (1, 8), NEWEST),
    (r"\.value_and_grad$|^mindspore\.(grad|vmap|vjp|jvp)$", (1, 9), NEWEST),
    (
        r"^mindspore\.jit(_class)?$|\.Dropout\(p=|\.nn\.Identity$|\.ops\.(cat|randn|rand)$",
        (2, 0),
        NEWEST,
    ),
    (r"\.experimental\b|^mindspore\.tensor$", (2, 1), NEWEST),
    (r"\.mint\b|\.hal\b|^mindspore\.Generator$", (2, 3), NEWEST),
    (r"^mindspore\.(set_device|runtime|device_context)\b", (2, 5), NEWEST),
]
#: The ways of importing that 1.x's own examples had. 2.x has them too, so they only break a tie.
_OLD_HABITS = re.compile(
    r"\.ops\.operations$|\.train\.(serialization|model)\b|^mindspore\.context$"
)

#: The keys of `generations.CHANGES` for a call of a name, by its last part.
_BY_NAME = {
    "Conv2dTranspose": ("deconv_order", lambda call: len(call.args) > 6),
    "BCELoss": (
        "bce_reduction",
        lambda call: "reduction" not in _keys(call) and len(call.args) < 2,
    ),
    "Dense": ("layer_init", lambda call: "weight_init" not in _keys(call) and len(call.args) < 3),
    "Conv2d": ("layer_init", lambda call: "weight_init" not in _keys(call) and len(call.args) < 10),
    "Tensor": ("python_float", lambda call: _is_bare_float(call)),
    "TruncatedNormal": ("truncated_normal", None),
    "PReLU": ("prelu_slope", None),
    "LSTM": ("lstm", None),
    "LSTMCell": ("lstm", None),
    "load_param_into_net": ("load_result", None),
    "dropout": ("dropout_pair", lambda call: "training" not in _keys(call)),
    "ArgMaxWithValue": ("index_dtype", None),
    "ArgMinWithValue": ("index_dtype", None),
    "DistributedGradReducer": (
        "reducer_mean",
        lambda call: len(call.args) + len(call.keywords) < 2,
    ),
}
#: The same for a method, of whatever object.
_BY_METHOD = {
    "max": ("max_with_axis", lambda call: _has_ints(call, 1)),
    "min": ("max_with_axis", lambda call: _has_ints(call, 1)),
    "transpose": ("transpose_pair", lambda call: [ast.unparse(a) for a in call.args] == ["0", "1"]),
    "repeat": ("repeat", lambda call: "axis" not in _keys(call) and len(call.args) <= 2),
    "split": ("split", lambda call: _has_ints(call, 2)),
    "argmax": ("argmax_dtype", None),
    "item": ("item", None),
}
_ANYWHERE = {
    "to_float": ("to_float", None),
    "train": (
        "sink_mode",
        lambda call: len(call.args) in (2, 3) and "dataset_sink_mode" not in _keys(call),
    ),
}


def _keys(call: ast.Call) -> list[str | None]:
    return [keyword.arg for keyword in call.keywords]


def _has_ints(call: ast.Call, count: int) -> bool:
    numbers = [re.fullmatch(r"-?\d+", ast.unparse(arg)) for arg in call.args]
    return len(numbers) == count and all(numbers) and not call.keywords


def _is_bare_float(call: ast.Call) -> bool:
    if len(call.args) != 1 or call.keywords or isinstance(call.args[0], ast.Call):
        return False
    return any(isinstance(getattr(node, "value", None), float) for node in ast.walk(call.args[0]))


def change_in(call: ast.Call, name: str | None, is_in_network: bool) -> str | None:
    """The key of the change that `call` may meet. `name` is that of a callee from MindSpore."""
    if name is not None:
        found = _BY_NAME.get(name.rpartition(".")[2]) if ".mint." not in name else None
    else:
        method = getattr(call.func, "attr", "")
        found = _ANYWHERE.get(method) or (_BY_METHOD.get(method) if is_in_network else None)
    return found[0] if found and (found[1] is None or found[1](call)) else None


class Guess(NamedTuple):
    release: Release
    evidence: str


def pinned(text: str) -> Release | None:
    match = _PIN.search(text)
    return min(max((int(match[2]), int(match[3])), OLDEST), NEWEST) if match else None


def guess(names: Iterable[str], pins: dict[str, Release]) -> Guess:
    """`names` are those that the project uses, and `pins` what its requirements ask for."""
    if pins:
        file, release = next(iter(pins.items()))
        return Guess(release, f"{file} asks for it")
    names = sorted(names)
    signs = [
        (first, last, name)
        for pattern, first, last in _SIGNS
        for name in list(filter(re.compile(pattern).search, names))[:1]
    ]
    first, _, newest = max(signs, default=(OLDEST, NEWEST, ""))
    old = next((name for _, last, name in signs if last < NEWEST), None)
    if old is not None and first < (2, 0):
        return Guess(first, f"it uses {old}" + (f" and {newest}" if first > OLDEST else ""))
    if first > OLDEST:
        return Guess(NEWEST, f"it uses {newest}")
    if habit := next(filter(_OLD_HABITS.search, names), None):
        return Guess(OLDEST, f"a guess: it imports {habit}, and nothing that 1.3 lacks")
    return Guess(NEWEST, "nothing in it points to a release")
