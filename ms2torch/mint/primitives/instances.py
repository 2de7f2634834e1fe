"""The names that MindSpore derives from each primitive's class.

For `MeanExt` they are the instance `mean_ext_op` and the function `mean_ext`. A class with
attributes, such as `StackExt`, has the function `stack_ext_impl`, which takes its inputs and then
its attributes.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

from ms2torch import ops
from ms2torch.core.primitive import Primitive
from ms2torch.mint.primitives import generated

#: Spelled otherwise than by the words of their class.
_IRREGULAR = """
acos adamw add_layernorm_v2 addn apply_adamw argmax_ext argmax_with_value argmin_ext
argmin_with_value argsort col2im_ext col2im_grad count_nonzero divmod divmods fast_gelu
fast_gelu_grad fft_shapecopy fftfreq fftshift fused_add_topk_div gelu gelu_grad hshrink hshrink_grad
hsigmoid hsigmoid_grad hswish hswish_grad ifftshift im2col_ext inplace_divmod inplace_divmods
inplace_relu inplace_silu isclose isfinite isinf isneginf leaky_relu_ext leaky_relu_grad_ext log1p
logaddexp logaddexp2 logsigmoid logsigmoid_grad logsumexp matmul matmul_ext nllloss nllloss_2d
nllloss_2d_grad nllloss_grad prelu prelu_grad randint randint_like relu relu6 relu6_grad rfftfreq
searchsorted selu_ext silu silu_grad softshrink softshrink_grad topkrouter topprouter tracev2_grad
xlogy_scalar_other xlogy_scalar_self
"""
_RENAMED = {
    "BatchMatMulExt": "bmm_ext",
    "BCEWithLogitsLoss": "binary_cross_entropy_with_logits",
    "InplaceIndexAddExt": "inplace_index_add",
    "Mm": "mm_ext",
}
#: The functions that are not named as their primitive's instance is.
_FUNCTIONS = {
    **{
        f"{name}_ext": name
        for name in [
            "argsort",
            "avg_pool1d",
            "frac",
            "index_select",
            "isneginf",
            "log10",
            "log2",
            "logaddexp",
            "logsumexp",
            "outer",
        ]
    },
    **{f"{name}_": f"inplace_{name}" for name in ("fill_diagonal", "floor", "index_put")},
    **{f"masked_fill_{of}_": f"inplace_masked_fill_{of}" for of in ("scalar", "tensor")},
    "div_scalar_": "inplace_divs",
    "div_tensor_": "inplace_div",
    "divmod_scalar_": "inplace_divmods",
    "divmod_tensor_": "inplace_divmod",
    "fold_ext": "col2im_ext",
    "grouped_matmul_add_": "inplace_grouped_matmul_add",
    "matmul_add_": "inplace_matmul_add",
    "max_": "max",
    "min_": "min",
    "sub_scalar_": "inplace_sub_scalar",
    "sub_tensor_": "inplace_sub_ext",
    "unfold_ext": "im2col_ext",
}
#: Only earlier releases give these an attribute.
_WITH_OLDER_ATTRIBUTES = ("CountNonZero", "TensorShape")
_SPELLINGS = {name.replace("_", ""): name for name in _IRREGULAR.split()}
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z][a-z]+(?:\d[dD](?![a-z])|\d*)")


def _snake_case(name: str) -> str:
    regular = re.sub(
        r"(?:(?<=_pad)|(?<=_sampler))(?=\dd)", "_", "_".join(_WORD.findall(name)).lower()
    )
    return _RENAMED.get(name) or _SPELLINGS.get(name.lower(), regular)


def _taking_attributes(kind: type[Primitive], attributes: tuple[str, ...]) -> Callable[..., Any]:
    count = inspect.unwrap(kind.__call__).__code__.co_argcount - 1

    def run(*args: Any, **keywords: Any) -> Any:
        settings = {key: keywords.pop(key) for key in attributes if key in keywords}
        return kind(*args[count:], **settings)(*args[:count], **keywords)

    return run


def _derived() -> Iterator[tuple[str, Callable[..., Any]]]:
    for name, kind in (vars(ops) | vars(generated)).items():
        is_ours = inspect.isclass(kind) and issubclass(kind, Primitive)
        if not is_ours or "__call__" not in vars(kind) or name[0] == "_":
            continue
        code, stem = inspect.unwrap(kind.__init__).__code__, _snake_case(name)
        attributes = code.co_varnames[1 : code.co_argcount]
        is_ready = not attributes or name in _WITH_OLDER_ATTRIBUTES
        found = kind() if is_ready else _taking_attributes(kind, attributes)
        yield stem + ("_op" if is_ready else "_impl"), found
        if stem not in vars(ops):
            yield stem, found


_NAMES = dict(_derived())
_NAMES |= {name: _NAMES[f"{of}_op"] for name, of in _FUNCTIONS.items() if f"{of}_op" in _NAMES}
globals().update(_NAMES)
__all__ = list(_NAMES)
