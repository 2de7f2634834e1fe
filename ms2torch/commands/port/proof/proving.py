"""One side of `--verify`, in a process of its own.

The port's side runs this file by its path, with MindSpore and ms2torch out of reach.
"""

import ast
import importlib
import sys
from typing import Any

import numpy as np
import torch

BLOCKED = ("mindspore", "ms2torch", "ops_map")


class _Names(dict[str, Any]):
    """A name that the expression does not bind is a module."""

    def __missing__(self, name: str) -> Any:
        if name in vars(sys.modules["builtins"]):
            raise KeyError(name)
        return importlib.import_module(name)


def build(source: str, tensor: Any, modules: list[str]) -> tuple[Any, tuple[Any, ...]]:
    random = np.random.RandomState(0)
    names = _Names(
        np=np,
        floats=lambda *shape: tensor(random.randn(*shape).astype(np.float32)),
        ints=lambda below, *shape: tensor(np.int32(random.randint(0, below, shape))),
    )
    sys.argv = ["model"]
    for module in modules:
        importlib.import_module(module)
    *statements, last = ast.parse(source).body
    exec(compile(ast.Module(statements, []), "--verify", "exec"), names)
    built = eval(compile(ast.Expression(last.value), "--verify", "eval"), {}, names)  # type: ignore[attr-defined]
    if not isinstance(built, tuple):
        raise TypeError("the expression must give the network and then its inputs, as a tuple.")
    return built[0], built[1] if len(built) == 2 and isinstance(built[1], tuple) else built[1:]


def leaves(value: object) -> list[Any]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    return [value] if hasattr(value, "dtype") else []


def direction(index: int, shape: Any) -> np.ndarray:
    """What an output is weighed by in the sum that is differentiated."""
    return np.asarray(np.random.RandomState(index).standard_normal(tuple(shape)), np.float32)


def _original(job: dict[str, Any]) -> dict[str, Any]:
    ms: Any = importlib.import_module("ms2torch")
    ms.install(api=job["api"], mode="pynative", device="cpu")
    from ms2torch.commands.port.weights import keys_of

    net, inputs = build(job["source"], ms.Tensor, job["modules"])
    net.set_train(False)
    keys = dict(keys_of(net))
    if job["weights"]:
        loaded = ms.load_checkpoint(job["weights"])
        if missing := sorted({p.name for p in keys.values()} - loaded.keys()):
            raise ValueError(
                f"{job['weights']} lacks {len(missing)} weights, such as {missing[0]}."
            )
        ms.load_param_into_net(net, loaded)
    random = np.random.RandomState(1)
    for key, parameter in () if job["weights"] else keys.items():
        # Initial weights hide faults: a zero scale, or outputs that vanish.
        if parameter.dtype == ms.float32 and (parameter.requires_grad or "running_" in key):
            noise, shape = random.uniform(-1, 1, parameter.shape), parameter.shape
            is_scale = parameter.name.endswith(("gamma", "variance"))
            drawn = (
                noise * np.sqrt(3 / np.prod(shape[1:])) if len(shape) > 1 else noise / 10 + is_scale
            )
            parameter.set_data(ms.Tensor(np.asarray(drawn, np.float32)))
    state = {key: parameter._t.detach().clone() for key, parameter in keys.items()}
    given = [leaf._t.detach().clone() for leaf in leaves(inputs)]
    outputs = [leaf._t.detach() for leaf in leaves(net(*inputs))]

    def total(*args: Any) -> Any:
        found = [(i, y) for i, y in enumerate(leaves(net(*args))) if y._t.is_floating_point()]
        terms = [(y.astype(ms.float32) * ms.Tensor(direction(i, y.shape))).sum() for i, y in found]
        return sum(terms, ms.Tensor(0, ms.float32))

    trained = {
        id(p): (key, p) for key, p in keys.items() if p.requires_grad and p._t.is_floating_point()
    }
    places = tuple(
        i for i, x in enumerate(inputs) if isinstance(x, ms.Tensor) and x._t.is_floating_point()
    )
    weights = [parameter for _, parameter in trained.values()]
    found = ms.grad(total, places or None, weights or None)(*inputs) if places or weights else ()
    labels = [f"input {i}" for i in places] + [key for key, _ in trained.values()]
    gradients = {label: g._t.detach() for label, g in zip(labels, leaves(found), strict=True)}
    return {"state": state, "inputs": given, "outputs": outputs, "gradients": gradients}


def _ported(job: dict[str, Any]) -> dict[str, Any]:
    sys.modules.update(dict.fromkeys(BLOCKED))  # type: ignore[arg-type]
    net, inputs = build(job["source"], torch.from_numpy, job["modules"])
    original = torch.load(job["original"])
    for own, theirs in zip(leaves(inputs), original["inputs"], strict=True):
        own.data = theirs
    state, own_state = dict(original["state"]), net.state_dict()
    for key in state.keys() & own_state.keys():
        if state[key].squeeze().shape == own_state[key].squeeze().shape:
            state[key] = state[key].reshape(own_state[key].shape)
    net.load_state_dict(state, strict=True)
    named = dict(net.named_parameters(remove_duplicate=False))
    named |= {f"input {i}": x for i, x in enumerate(inputs)}
    wanted = {label: named[label].requires_grad_() for label in original["gradients"]}
    outputs = leaves(net.eval()(*inputs))
    terms = [
        (y.float() * torch.from_numpy(direction(i, y.shape))).sum()
        for i, y in enumerate(outputs)
        if y.requires_grad
    ]
    if terms:
        torch.stack(terms).sum().backward()
    gradients = {k: torch.zeros_like(x) if x.grad is None else x.grad for k, x in wanted.items()}
    return {"state": state, "outputs": [y.detach() for y in outputs], "gradients": gradients}


if __name__ == "__main__":
    job = torch.load(sys.argv[1])
    sys.path[:0] = job["path"]
    torch.save((_ported if "original" in job else _original)(job), job["result"])
