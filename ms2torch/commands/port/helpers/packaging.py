"""The port's package of helpers: a file for each subject, in an order that can be imported."""

import re
import sys
from collections import defaultdict

import networkx

from ms2torch.commands.port.definitions import RULES, Definition, Member
from ms2torch.commands.port.helpers.support import Support, Written, import_order

#: For each file, what it holds, and the modules of ours that this comes from. The first match wins.
_SUBJECTS = {
    "settings": (
        "The device and the settings",
        r"rules\.(stand_ins|settings|runtime|casting|shadows)|signatures|generations"
        r"|core\.(arguments|errors|wrapping|precision)",
    ),
    "data": ("Datasets, samplers and transforms", r"\.dataset\.|mindrecord|formats\.(tf)?record"),
    "checkpoints": ("Saving and loading weights", r"checkpoints$|serialization|formats"),
    "optimizers": ("Optimizers and learning rates", r"optimizers|\.optim\.|_lr|learning_rate"),
    "gradients": ("Gradients, and maps over them", r"gradients$|composite"),
    "distributed": (
        "Training in several processes",
        r"distributed|collectives|process_groups|ops_map.messages",
    ),
    "training": (
        "Training steps, the loop, callbacks and metrics",
        r"train|\.wrap\.|metrics",
    ),
    "operations": ("Arithmetic whose meaning is not torch's", r"^ops_map"),
    "parameters": (
        "Parameters and their first values",
        r"rules\.(parameters|initializers|conversions)",
    ),
    "layers": ("Layers and losses", r"\.nn\.|rules\.(layers|windows|normalizations|losses)"),
    "tensors": ("MindSpore's functions and Tensor methods", ""),
}
_LAYERS = (
    *("settings", "operations", "parameters", "tensors", "gradients", "layers", "optimizers"),
    *("distributed", "checkpoints", "data", "training"),
)
#: The distribution that gives each module.
_DISTRIBUTIONS = {"cv2": "opencv-python-headless", "PIL": "Pillow", "google": "protobuf"}


def _subject(definition: Definition) -> str:
    module = definition.module.replace(RULES, "rules")
    return next(name for name, (_, pattern) in _SUBJECTS.items() if re.search(pattern, module))


def _homes(found: dict[Definition, Written]) -> dict[Definition, str]:
    """What needs a later subject goes into that one's file, so no two files import each other."""
    levels = {each: _LAYERS.index(_subject(each)) for each in found}
    while True:
        needed = {
            each: max(levels.get(used, 0) for used in [each, *written.uses])
            for each, written in found.items()
        }
        if needed == levels:
            return {each: _LAYERS[level] for each, level in levels.items()}
        levels = needed


def _in_order(found: dict[Definition, Written]) -> list[Definition]:
    """Each comes after what it needs to be defined, and after all that this may call."""
    uses = networkx.DiGraph([(each, used) for each in found for used in [each, *found[each].uses]])
    places = {each: place for place, each in enumerate(found)}
    order: list[Definition] = []
    begun: set[Definition] = set()

    def add(each: Definition) -> None:
        if each in begun or each not in found:
            return
        begun.add(each)
        for needed in found[each].first:
            add(needed)
        called = [networkx.descendants(uses, n) for n in found[each].first if found[each].is_run]
        for needed in sorted(set().union(*called) & found.keys(), key=places.__getitem__):
            if not _waits_for(needed, begun - set(order), found):
                add(needed)
        order.append(each)

    for each in reversed(found):
        add(each)
    return order


def _waits_for(
    each: Definition, unfinished: set[Definition], found: dict[Definition, Written]
) -> bool:
    return any(
        n in unfinished or _waits_for(n, unfinished, found)
        for n in found[each].first
        if n is not each
    )


def files_of(support: Support, used: list[Definition], words: set[str]) -> dict[str, str]:
    """By its name, the text of each file."""
    found = support.written(used, words)
    homes = _homes(found)
    imports: dict[str, set[str]] = defaultdict(set)
    borrowed: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    codes = defaultdict(list)
    for each in _in_order(found):
        home = homes[each]
        codes[home].append(found[each].code)
        imports[home] |= found[each].imports
        for other in found[each].uses:
            if homes.get(other, home) != home:
                borrowed[home][homes[other]].add(support.name_of(other))
    for each in used:
        if not isinstance(each, Member):
            borrowed["__init__"][homes[each]].add(support.name_of(each))
    texts = {}
    for home in [*sorted(codes), "__init__"]:
        title = (
            _SUBJECTS[home][0] if home in _SUBJECTS else "What this port needs that PyTorch lacks"
        )
        lines = [_import(other, sorted(names)) for other, names in borrowed[home].items()]
        head = "\n".join(sorted([*imports[home], *lines], key=import_order))
        parts = [f'"""{title}. Written by `ms2torch port`."""\n\n{head}'.rstrip(), *codes[home]]
        texts[f"{home}.py"] = "\n\n\n".join(parts) + "\n"
    return texts


def _import(module: str, names: list[str]) -> str:
    line = f"from .{module} import {', '.join(names)}"
    wrapped = f"from .{module} import (\n" + "".join(f"    {name},\n" for name in names) + ")"
    return line if len(line) <= 100 else wrapped


def requirements(texts: dict[str, str]) -> list[str]:
    """What the helpers import, at once or on first use."""
    pattern = r"(?m)(?:^ *(?:import|from) |_OnDemand_*\(')(\w+)"
    modules = {name for text in texts.values() for name in re.findall(pattern, text)}
    modules = {*modules, "torch", "numpy"} - sys.stdlib_module_names
    return sorted((_DISTRIBUTIONS.get(name, name) for name in modules), key=str.lower)
