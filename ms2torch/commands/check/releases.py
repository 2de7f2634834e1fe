"""Which of a project's calls depend on the release."""

import ast
import re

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
