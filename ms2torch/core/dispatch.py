"""`call`, the one boundary between MindSpore's Tensors and `ops_map`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from ms2torch.core import writes
from ms2torch.core.diagnosis import explain
from ms2torch.core.gradients import claims, integer_gradients
from ms2torch.core.gradients.tape import Tape, untaped
from ms2torch.core.hardware import launching
from ms2torch.core.hardware.launching import switches
from ms2torch.core.precision import cast_operands
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, tensors_in, unwrap, wrap, wrap_tensor
from ops_map.arrays.gathering import ROWS_READ
from ops_map.arrays.indexing import setitem
from ops_map.arrays.shapes import cast
from ops_map.environment import current_device, environment
from ops_map.registry import PRIMITIVES, Spec
from ops_map.torch_private import is_under_transform
from ops_map.transformer.kv_caches import CACHE_WRITERS

#: By name, how to call a primitive whose gradient the program has replaced.
replaced_gradients: dict[str, Callable[[tuple[Any, ...], dict[str, Any]], Any]] = {}


def call(function: Any, /, *args: Any, **attributes: Any) -> Any:
    """Run an `ops_map` function. Inputs are unwrapped; attributes are passed as they are."""
    spec = function.spec
    if not is_dynamo_compiling() and switches.any and not state.switched:
        return _call_switched(function, args, attributes)
    given = args
    if state.precision is not None:
        args = cast_operands(spec, args)
    if replaced_gradients and spec.name in replaced_gradients and state.tape is not None:
        return replaced_gradients[spec.name](args, attributes)
    try:
        if spec.written:
            if is_dynamo_compiling():
                return _call_writing(spec, args, attributes)
            return _write_eagerly(spec, args, attributes)
        inputs = [a._t if isinstance(a, TensorBase) else unwrap(a) for a in args]
        output = function(*inputs, **attributes)
    except Exception as error:
        if _moved_to_current_device(args):
            return call(function, *args, **attributes)
        raise explain(error, spec, args) from None
    tape = state.tape
    if tape is None:
        result = wrap_tensor(output) if type(output) is torch.Tensor else wrap(output)
    elif not spec.differentiable:
        result = wrap(_detached(output))
    elif spec.name in ROWS_READ and tape.follows_rows_of(given[0]):
        rows = ROWS_READ[spec.name](*inputs)
        result = wrap(output if rows is None else tape.look_up(given[0], rows, output))
    else:
        result = wrap(output)
        if function is cast:
            integer_gradients.follow_cast(tape, args[0], result)
        elif tape.shadows and spec.integer_gradients:
            integer_gradients.follow(tape, spec, args, attributes, result)
    if spec.view and isinstance(args[0], TensorBase):
        writes.note_views(spec, args[0], inputs[1:], attributes, result)
    return result if state.watcher is None else state.watcher(spec.name, result)


def _call_switched(function: Any, args: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    try:
        with state.changed(switched=True), launching.switched():
            if switches.sharding is not None:
                return switches.sharding.call(call, function, args, attributes)
            return call(function, *args, **attributes)
    except RuntimeError as error:
        raise explain(error, function.spec, args) from None


def is_unwatched() -> bool:
    """Whether `call` would add nothing to an eager operation that only takes a view."""
    if is_dynamo_compiling():
        return False
    return state.tape is None and state.precision is None and state.watcher is None


def call_arithmetic(function: Any, x: object, y: Any, long_way: Any = call) -> Any:
    """`call` for + - * and /, which takes a short way when a float needs no promotion."""
    tape = state.tape
    if switches.sharding is not None:
        return long_way(function, x, y)
    if isinstance(x, TensorBase) and state.precision is None and (tape is None or not tape.shadows):
        first = x._t
        dtype = first.dtype
        if isinstance(y, TensorBase):
            second = y._t
            is_plain = second.dtype == dtype
        else:
            second = y
            is_plain = type(y) is float or type(y) is int
            if (
                is_plain
                and y
                and dtype == torch.float32
                and not is_dynamo_compiling()
                and first.is_cpu
            ):
                second = _constant(y)
        if (
            is_plain
            and dtype.is_floating_point
            and state.watcher is None
            and not replaced_gradients
        ):
            try:
                return wrap_tensor(function.unpromoted(first, second))
            except RuntimeError:
                pass  # `call` meets the error again, and explains it.
    return long_way(function, x, y)


@lru_cache(maxsize=256)
def _constant(number: float) -> Any:
    """torch takes longer to convert a number than to add a few floats."""
    if is_under_transform() or torch.compiler.is_compiling() or torch.is_inference_mode_enabled():
        return number
    return torch.tensor(float(number), dtype=torch.float64, device="cpu").float()


def _detached(value: object) -> Any:
    if isinstance(value, torch.Tensor):
        return untaped(value)
    if isinstance(value, (tuple, list)):
        return type(value)([_detached(item) for item in value])
    return value


def _is_data(value: object) -> bool:
    return isinstance(value, TensorBase) and value._data_of is not None


def _written_owners(spec: Spec, args: tuple[Any, ...], _: object) -> list[Any]:
    targets = tensors_in([args[i] for i in spec.written if i < len(args)])
    return [target._data_of if _is_data(target) else target for target in targets]


def _write_eagerly(spec: Spec, args: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    if state.tape is None:
        result = claims.undisturbed(_written_owners, None, _call_writing, spec, args, attributes)
    else:
        result = _call_writing(spec, args, attributes)
    is_watched = getattr(state.watcher, "sees_writes", False)
    return state.watcher(spec.name, result) if is_watched else result


def _call_writing(spec: Spec, args: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    """Under a gradient the write goes through `detach`: later reads see the new value, and their
    gradient still goes to the variable."""
    aliases = [a for i, a in enumerate(args) if i in spec.written and _is_data(a)]
    if aliases:
        owners = [
            a._data_of if i in spec.written and _is_data(a) else a for i, a in enumerate(args)
        ]
        result = _call_writing(spec, tuple(owners), attributes)
        for alias in aliases:
            alias._t = alias._data_of._t.detach()
        return result
    if spec.function is setitem:
        return _write_item(*args)
    targets = tensors_in([args[i] for i in spec.written if i < len(args)])
    for target in targets:
        writes.make_writable(target, copying=spec.name not in CACHE_WRITERS)
        if state.graph_meaning and spec.name in PRIMITIVES and not target._is_parameter:
            target._is_augmented = True  # If it is the graph's input, the caller sees the write.
    inputs = [unwrap(a) for a in args]
    if state.tape is not None:
        for i in range(len(inputs)):
            if i in spec.written or not spec.differentiable:
                inputs[i] = _detached(inputs[i])
    output = spec.function(*inputs, **attributes)
    is_new_value = isinstance(output, torch.Tensor) and output is not inputs[0]
    if state.tape is not None and spec.differentiable and spec.written == (0,) and is_new_value:
        return _linked_to_variable(state.tape, spec, args, attributes, output)
    return _snapshot(output, [(inputs[i], args[i]) for i in spec.written if i < len(args)])


def _snapshot(value: Any, variables: list[tuple[Any, Any]]) -> Any:
    """A variable that is returned is returned as it is now, not as later writes leave it."""
    if isinstance(value, tuple):
        return tuple([_snapshot(item, variables) for item in value])
    for tensor, variable in variables:
        if isinstance(value, torch.Tensor) and value is tensor:
            return wrap_tensor(variable._t.clone())
    return wrap(value)


def _linked_to_variable(
    tape: Tape, spec: Spec, args: tuple[Any, ...], attributes: dict[str, Any], output: torch.Tensor
) -> Any:
    """A variable's new value, whose gradient goes both to the variable and to the updates."""
    own = integer_gradients.carrier(args[0])
    finite = torch.where(own.isfinite(), own, 0)
    if output.is_floating_point() or output.is_complex():
        return wrap_tensor(output + (finite - finite.detach()))
    result = wrap_tensor(output)
    if any(tensor._shadow is not None for tensor in tensors_in(args)):
        inputs = [
            integer_gradients.carrier(a).to(environment.widest_float, copy=True)
            if i in spec.values and isinstance(a, TensorBase)
            else unwrap(a)
            for i, a in enumerate(args)
        ]
        again = spec.function(inputs[0].detach(), *inputs[1:], **attributes)
        integer_gradients.attach(tape, result, again + (finite - finite.detach()))
    return result


def _write_item(target: TensorBase, index: object, value: object) -> None:
    """Unlike other writes, this one passes a gradient to the value."""
    if state.tape is not None and isinstance(value, TensorBase):
        value = value if value._t.dtype == target._t.dtype else call(cast, value, target._t.dtype)
    shadow = value._shadow if isinstance(value, TensorBase) else None
    index, value = unwrap(index), unwrap(value)
    writes.make_writable(target, None if shadow is None else environment.widest_float)
    try:
        setitem(target._t, index, value)
    except RuntimeError:
        if is_dynamo_compiling() or 0 not in target._t.stride():
            raise
        writes.unshare(target)  # torch refuses to give one element several values.
        setitem(target._t, index, value)
    if target._shadow is not None:
        setitem(target._shadow, index, value if shadow is None else shadow)


def _moved_to_current_device(args: tuple[Any, ...]) -> bool:
    """Bring along tensors that were made before the program chose its device."""
    tensors = tensors_in(args)
    if len({tensor._t.device for tensor in tensors} | {environment.device} - {None}) < 2:
        return False
    device = current_device()
    strays = [tensor for tensor in tensors if tensor._t.device != device]
    for tensor in strays:
        tensor._t = tensor._t.to(device)
    return bool(strays)
