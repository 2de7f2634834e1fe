"""Renaming weights, and placing them under the names and shapes of another file's."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

Shapes = dict[str, tuple[int, ...]]

#: The last parts of MindSpore's names, each with torch's.
TORCH_NAMES = {
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
    "embedding_table": "weight",
}
#: A PReLU's slope. Other layers use these names too, but not for their only weight.
_SLOPES = {"w": "weight", "a": "weight"}
#: torch's BatchNorm has this counter, and MindSpore's has none. torch loads weights without it.
COUNTER = "num_batches_tracked"
#: What optimizers and `Model` keep in a checkpoint beside the network's weights.
TRAINING_STATE = re.compile(
    r"(moments?\d?|accum|stat|adam_[mv]|lamb_[mv]|vhat|mean_square|mean_grad)\..*|learning_rate.*"
    r"|momentum|global_step|beta[12]_power|(epoch|step)_num|loss_scale|scale_sense|weight_decay.*"
    r"|(current|last_overflow)_iterator_step"
)


def last_part(name: str) -> str:
    return name.rpartition(".")[2]


def _layer(name: str) -> str:
    return name.removesuffix(last_part(name))


def replaced(name: str, old: str, new: str) -> str:
    """`name` with `new` for the first run of whole parts that is `old`. No `old` adds a prefix."""
    old, new = old.strip("."), new.strip(".")
    if not old:
        return f"{new}.{name}"
    return f".{name}.".replace(f".{old}.", f".{new}." if new else ".", 1)[1:-1]


def training_state(shapes: Shapes) -> set[str]:
    """State for each weight is named after it. A layer may itself be named `accum` or `stat`."""
    found = set(filter(TRAINING_STATE.fullmatch, shapes))
    return {name for name in found if "." not in name or name.partition(".")[2] in shapes}


def one_dimensional(shapes: Shapes) -> list[str]:
    """A Conv1d's kernel is one row high. So is a Conv2d's of (1, 1), or (1, k) beside (k, 1)."""
    kernels = {k: s[2:] for k, s in shapes.items() if len(s) == 4 and last_part(k) == "weight"}
    sizes = set(kernels.values())
    rows = [name for name, (h, w) in kernels.items() if h == 1 and (w, h) not in sizes]
    return list(kernels) if rows and all(height == 1 for height, _ in sizes) else rows


def torch_name(name: str, shapes: Shapes) -> str:
    layer, last = _layer(name), last_part(name)
    if last in _SLOPES and len(shapes.get(name, ())) == 1:
        is_alone = not any(other.startswith(layer) for other in shapes if other != name)
        return layer + _SLOPES[last] if is_alone else name
    if layer.endswith("bn2d.") and any(len(shape) == 5 for shape in shapes.values()):
        layer, last = layer.removesuffix("bn2d."), TORCH_NAMES.get(last, last)  # It is BatchNorm3d.
    # Alone, a gamma or a beta is a network's own Parameter, and has that name in torch too.
    if last in ("gamma", "beta") and not {f"{layer}gamma", f"{layer}beta"} <= shapes.keys():
        return name
    return layer + TORCH_NAMES.get(last, last)


def mindspore_name(name: str, shapes: Shapes) -> str:
    """An Embedding's weight looks like that of a Dense with no bias, so it keeps its name."""
    layer, last = _layer(name), last_part(name)
    names = {"running_mean": "moving_mean", "running_var": "moving_variance"}
    weight = shapes.get(f"{layer}weight")
    if weight is not None and weight == shapes.get(f"{layer}bias"):
        names |= {"weight": "gamma", "bias": "beta"}
    return layer + names.get(last, last)


def _role(name: str) -> str:
    last = last_part(name)
    return (TORCH_NAMES | _SLOPES).get(last, last)


def _spelling(name: str) -> tuple[str, ...]:
    """The parts of a name, as they are in either library."""
    return tuple((_layer(name) + _role(name)).replace("_", "").lower().split("."))


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _grouped(names: Iterable[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


@dataclass
class Placement:
    source: Shapes
    target: Shapes
    #: For each of the target's names that is filled: the source's name, and what they share.
    matched: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: For the target's names that had candidates, why none was taken.
    refused: dict[str, str] = field(default_factory=dict)
    _considered: set[str] = field(default_factory=set)

    def _open(self) -> tuple[list[str], list[str]]:
        """The names on each side that no step has dealt with."""
        return (
            [name for name in self.source if name not in self._considered],
            [name for name in self.target if name not in self.matched and name not in self.refused],
        )

    def _offer(self, sources: list[str], targets: list[str], how: str) -> None:
        """Any of `sources` could be any of `targets`. Only one of each is a match."""
        if not sources or not targets:
            return
        self._considered.update(sources)
        have, want = self.source[sources[0]], self.target[targets[0]]
        if len(sources) > 1:
            reason = f"it could be {' or '.join(sources)}"
        elif len(targets) > 1:
            reason = f"{sources[0]} could be {' or '.join(targets)}"
        elif _squeezed(have) != _squeezed(want):
            reason = f"it has shape {want}, but {sources[0]} has {have}"
        else:
            self.matched[targets[0]] = sources[0], how
            return
        self.refused.update(dict.fromkeys(targets, reason))

    def by_key(self, key: Callable[[str], Hashable], how: str) -> None:
        sources, targets = (_grouped(names, key) for names in self._open())
        for shared, names in targets.items():
            self._offer(sources.get(shared, []), names, how)

    def without_prefix(self) -> None:
        """Match names that have one prefix on one side, such as `module.`."""
        sources, targets = (_grouped(names, _spelling) for names in self._open())
        offers: dict[tuple[bool, Hashable], tuple[list[str], list[str]]] = {}
        prefixes: dict[tuple[bool, Hashable], set[Hashable]] = defaultdict(set)
        for in_source, longer, shorter in ((True, sources, targets), (False, targets, sources)):
            for names in longer.values():
                parts = _spelling(names[0])
                # The longest ending wins: `module.layer1.conv.weight` is not `conv.weight`.
                cut = next((i for i in range(1, len(parts)) if parts[i:] in shorter), None)
                if cut is not None:
                    key: tuple[bool, Hashable] = in_source, parts[cut:]
                    offers.setdefault(key, ([], shorter[parts[cut:]]))[0].extend(names)
                    prefixes[key].add((in_source, parts[:cut]))
        # The network's own prefix is the one that every match has.
        common = set.intersection(*prefixes.values()) if prefixes else set()
        for key, (long_names, short_names) in offers.items():
            pair = (long_names, short_names) if key[0] else (short_names, long_names)
            if common or len(long_names) > 1:
                self._offer(*pair, "its name, but for a prefix")

    def by_layer_shapes(self) -> None:
        """Match whole layers that are left on both sides, and have weights of the same shapes."""
        sides = []
        for shapes, names in zip((self.source, self.target), self._open(), strict=True):
            whole = _grouped((name for name in shapes if last_part(name) != COUNTER), _layer)
            left = _grouped((name for name in names if last_part(name) != COUNTER), _layer)
            groups = defaultdict(list)
            for layer, members in left.items():
                if members == whole[layer]:
                    signature = frozenset((_role(n), _squeezed(shapes[n])) for n in members)
                    for name in members:
                        groups[signature, _role(name)].append(name)
            sides.append(groups)
        for key, names in sides[1].items():
            self._offer(sides[0].get(key, []), names, "the shapes in its layer")


def place(source: Shapes, target: Shapes) -> Placement:
    """Each step takes what the ones before it left, and none chooses between candidates."""
    placement = Placement(source, target)
    placement.by_key(str, "its name")
    placement.by_key(_spelling, "its name in the other library")
    if not any("." in name for name in placement.matched):
        placement.without_prefix()
    placement.by_layer_shapes()
    return placement
