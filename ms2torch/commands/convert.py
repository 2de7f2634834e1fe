"""`ms2torch convert`: weights between .ckpt, .safetensors and .pt, and models out of MindIR."""

from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

import torch

from ms2torch.commands import weight_names
from ms2torch.commands.weight_names import COUNTER, Shapes, last_part
from ms2torch.formats import ckpt, safetensors_files, sources, torch_files
from ms2torch.formats.stored import Lazy, Stored, loaded
from ms2torch.formats.weights import Int4, Value, Weights

_FORMATS = {
    ".ckpt": ckpt,
    ".safetensors": safetensors_files,
    **dict.fromkeys((".pt", ".pth", ".bin"), torch_files),
}
_MODELS = {".onnx": "ONNX", ".pt2": "PT2"}
_NAMINGS = {"torch": weight_names.torch_name, "mindspore": weight_names.mindspore_name}


def _report(verdict: str, text: str) -> None:
    """Names come from files, and must not steer the terminal."""
    print(f"{verdict:11}" + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text))


def _format_of(path: Path) -> ModuleType:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(
            f"'{path}' has no known suffix.\nUse one of {', '.join([*_FORMATS, *_MODELS])}."
        )
    return _FORMATS[path.suffix.lower()]


def read(path: Path) -> Weights:
    return {name: loaded(value) for name, value in sources.open_weights(path).items()}


def _shapes(weights: Lazy) -> Shapes:
    tensors = {name: v.packed if isinstance(v, Int4) else v for name, v in weights.items()}
    return {k: tuple(v.shape) for k, v in tensors.items() if isinstance(v, (torch.Tensor, Stored))}


def _renamed(weights: Lazy, new_name: Callable[[str], str]) -> Lazy:
    old_names: dict[str, str] = {}
    for name in weights:
        new = new_name(name)
        if not new:
            raise ValueError(f"{name!r} would be left with no name.")
        if old_names.setdefault(new, name) != name:
            raise ValueError(f"both {old_names[new]!r} and {name!r} would be named {new!r}.")
    for new, name in old_names.items():
        if new != name:
            _report("renamed", f"{name} -> {new}")
    return {new: weights[name] for new, name in old_names.items()}


def _by_rule(weights: Lazy, rule: str) -> Lazy:
    old, equals, new = rule.partition("=")
    if not equals:
        raise ValueError(f"--rename takes OLD=NEW, not {rule!r}.")
    result = _renamed(weights, lambda name: weight_names.replaced(name, old, new))
    if list(result) == list(weights):
        raise ValueError(
            f"--rename {rule} changes no name.\n"
            f"OLD must be whole parts of a name, such as one of those in {next(iter(weights))!r}."
        )
    return result


def _by_convention(weights: Lazy, library: str) -> Lazy:
    shapes = _shapes(weights)
    if library == "mindspore":
        weights = _without(
            weights, lambda name, _: "MindSpore has none" if last_part(name) == COUNTER else None
        )
    else:
        state = weight_names.training_state(shapes) | (weights.keys() - shapes.keys())
        weights = _without(weights, lambda name, _: "it is no weight" if name in state else None)
        for name in weight_names.one_dimensional(shapes := _shapes(weights)):
            shape = shapes[name][:2] + shapes[name][3:]
            weights[name] = _reshaped(weights[name], shape)
            _report("reshaped", f"{name}, taken for a Conv1d's: {shapes[name]} -> {shape}")
    return _renamed(weights, lambda name: _NAMINGS[library](name, shapes))


def _without(weights: Lazy, why_not: Callable[[str, Value | Stored], str | None]) -> Lazy:
    kept = {}
    for name, value in weights.items():
        if reason := why_not(name, value):
            _report("left out", f"{name}: {reason}")
        else:
            kept[name] = value
    return kept


def _reshaped(value: Value | Stored, shape: tuple[int, ...]) -> Value | Stored:
    if isinstance(value, Int4):
        return Int4(value.packed.reshape(shape))
    assert isinstance(value, (torch.Tensor, Stored))
    return value.reshape(shape)


def _placed(weights: Lazy, target: Shapes) -> tuple[Lazy, int]:
    """The weights under the target's names and shapes, and how many of its places stay empty."""
    shapes = _shapes(weights)
    placement = weight_names.place(shapes, target)
    result, empty = {}, 0
    for name, shape in target.items():
        if name in placement.matched:
            old, how = placement.matched[name]
            result[name] = _reshaped(weights[old], shape)
            text = name if old == name else f"{old} -> {name}, by {how}"
            if shapes[old] == shape:
                _report("matched", text)
            else:
                _report("reshaped", f"{text}: {shapes[old]} -> {shape}")
        elif last_part(name) == COUNTER:
            _report("not needed", f"{name}: torch loads weights without it")
        else:
            empty += 1
            reason = placement.refused.get(name, f"nothing in the source fits its shape {shape}")
            _report("not placed", f"{name}: {reason}")
    used = {old for old, _ in placement.matched.values()}
    for name in weights:
        if name not in used:
            _report("left out", f"{name}: it has no place in the target")
    return result, empty


def _convert_model(source: Path, destination: Path) -> None:
    from ms2torch.mindir import loading, saving

    if not sources.is_model(source):
        raise ValueError(
            f"'{source}' holds no graph, so it gives no {destination.suffix} file.\n"
            "Load its weights into the network, and call mindspore.export."
        )
    graph, chosen = loading.graph_in(source), _MODELS[destination.suffix.lower()]
    if graph.routines:
        raise ValueError(
            f"'{source}' has a branch or a loop, and ms2torch writes none to {chosen}.\n"
            "`ms2torch port` writes it as PyTorch source."
        )
    saving.save(graph, graph.placeholders(), destination, chosen)
    _report("wrote", f"the graph and {len(graph.weights)} weights to {destination}")


def convert(
    source: Path,
    destination: Path,
    *,
    names: str | None = None,
    rules: Sequence[str] = (),
    like: Path | None = None,
    strategy: Path | None = None,
    step: str = "",
) -> int:
    """Returns the exit status: 1 if some of the weights in `like` could not be filled."""
    is_model = destination.suffix.lower() in _MODELS
    if is_model and (names or rules or like):
        raise ValueError(f"--names, --rename and --like are for weights, not for '{destination}'.")
    writer = ckpt if is_model else _format_of(destination)
    if names is not None and names not in _NAMINGS:
        raise ValueError(f"--names takes {' or '.join(_NAMINGS)}, not {names!r}.")
    inputs = [path for own in filter(None, (source, like)) for path in sources.files_of(own)]
    inputs += source.glob("rank_*/*") if step else ()
    for given in [*inputs, *filter(None, [strategy]), *source.glob("*strategy*")]:
        if destination.exists() and given.exists() and destination.samefile(given):
            raise ValueError(
                f"'{destination}' would overwrite the input '{given}'.\nChoose another name."
            )
    if is_model:
        _convert_model(sources.file_in(source), destination)
        return 0
    weights = sources.open_weights(source, strategy, step)
    if not weights:
        raise ValueError(f"'{source}' holds no weights.")
    for rule in rules:
        weights = _by_rule(weights, rule)
    if names is not None:
        weights = _by_convention(weights, names)
    weights = _without(weights, lambda _, value: writer.why_not_held(value))
    empty = 0
    if like is not None:
        weights, empty = _placed(weights, _shapes(sources.open_weights(like)))
    way_out = "Line the names up with --rename OLD=NEW."
    if not weights:
        raise ValueError(f"nothing is left to write to '{destination}'.\n{way_out if like else ''}")
    writer.write(destination, weights)
    _report("wrote", f"{len(weights)} values to {destination}")
    if empty:
        _report("incomplete", f"{empty} of the weights in {like} are missing from it. {way_out}")
    return int(empty > 0)
