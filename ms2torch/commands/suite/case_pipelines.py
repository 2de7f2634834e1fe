"""A stand-in for `mindspore_test_framework`, for a test file whose tree has none.

A test returns a list of `(name, description)` cases, and each becomes a pytest item.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import ms2torch.capture  # noqa: F401 (it supplies the runner)
from ms2torch.autodiff import GradOperation
from ms2torch.capture import jit
from ms2torch.core.cell import Cell
from ms2torch.core.tensor import Tensor

Case = dict[str, Any]
Pipeline = Callable[[Case], None]


def _split(described: Any) -> tuple[Any, dict[str, Any]]:
    """A block or an input, and the options that may come with it."""
    has_options = isinstance(described, tuple) and described and isinstance(described[-1], dict)
    return (described[0], described[-1]) if has_options else (described, {})


def _value(described: object) -> Any:
    """A list is a shape, to be filled with random numbers."""
    value, settings = _split(described)
    if not isinstance(value, list):
        return value
    draws = np.random.random_sample(value) * settings.get("scale", 6)
    return Tensor(np.asarray(draws).astype(settings.get("dtype", np.float32)))


def _callable(case: Case) -> Callable[..., Any]:
    block, _ = _split(case["block"])
    if isinstance(block, Cell):
        return block.set_train()
    constants = tuple(case.get("desc_const", ()))
    if case.get("const_first"):
        return lambda *inputs: block(*constants, *inputs)
    return lambda *inputs: block(*inputs, *constants)


def _as_graph(function: Callable[..., Any], inputs: list[Any]) -> None:
    holder = Cell()
    jit(lambda _, *args: function(*args))(holder, *inputs)


def _forward(case: Case) -> None:
    _as_graph(_callable(case), [_value(item) for item in case.get("desc_inputs", ())])


def _backward(case: Case) -> None:
    inputs = [_value(item) for item in case.get("desc_inputs", ())]
    sens = tuple(_value(item) for item in case.get("desc_bprop", ()))
    inputs += [sens[0] if len(sens) == 1 else sens] if sens else []
    _as_graph(GradOperation(get_all=True, sens_param=bool(sens))(_callable(case)), inputs)


def _unchecked(case: Case) -> None:
    """MindSpore's pipelines for expected errors never call the block, and neither does this."""
    assert callable(_split(case["block"])[0])


def mindspore_test(pipeline: Pipeline) -> Callable[[Callable[[], Any]], Any]:
    def decorate(list_cases: Callable[[], Any]) -> Any:
        cases = list_cases()

        @pytest.mark.parametrize("case", [c for _, c in cases], ids=[name for name, _ in cases])
        def run_case(case: Case) -> None:
            pipeline(case)

        return run_case

    return decorate


def _named(**pipelines: Pipeline) -> dict[str, Pipeline]:
    return {f"pipeline_for_{key}_for_case_by_case_config": run for key, run in pipelines.items()}


#: What each module below `mindspore_test_framework` holds.
MODULE_PATHS: dict[str, dict[str, Any]] = {
    "": {},
    ".mindspore_test": {"mindspore_test": mindspore_test},
    ".pipeline": {},
    ".pipeline.forward": {},
    ".pipeline.forward.compile_forward": {
        **_named(compile_forward_anf_graph=_forward, compile_forward_ge_graph=_forward),
        "pipeline_for_compile_forward_ge_graph_for_case_by_case_config_exception": _unchecked,
    },
    ".pipeline.forward.verify_exception": _named(verify_exception=_unchecked),
    ".pipeline.gradient": {},
    ".pipeline.gradient.compile_gradient": _named(
        compile_grad_anf_graph=_backward, compile_grad_ge_graph=_backward
    ),
}
