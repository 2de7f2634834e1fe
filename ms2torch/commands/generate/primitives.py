"""The classes of the primitives: one file for each folder of `ops_map`."""

import inspect
from collections import defaultdict

from ms2torch.commands.generate import source
from ms2torch.commands.generate.source import annotation, declared, listed
from ops_map.registry import PRIMITIVES, Spec

_COUNTER = 'torch.zeros((), dtype=torch.int64, device="cpu")'
_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "RealDiv")


def _attributes(spec: Spec) -> list[inspect.Parameter]:
    parameters = inspect.signature(spec.function).parameters.values()
    return [p for p in parameters if p.kind is p.KEYWORD_ONLY]


def call_method(spec: Spec, inputs: list[inspect.Parameter]) -> str:
    """`__call__`, whose parameters are `inputs`."""
    kept = {"generator": "self._generator()", "calls": "self._calls"}
    passed = [f"*{p.name}" if p.kind is p.VAR_POSITIONAL else p.name for p in inputs]
    for name in [p.name for p in _attributes(spec)]:
        passed.append(f"{name}=" + kept.get(name, f'self._checked["{name}"]'))
    caller = "call_arithmetic" if spec.name in _ARITHMETIC else "call"
    parameters = ["self", *[declared(p, annotation(p.annotation)) for p in inputs]]
    head = listed("def __call__", parameters, f" -> {source.result_of(spec)}:", 4)
    return head + listed(f"return {caller}", [source.path_of(spec), *passed], "", 8)


def _class(name: str, spec: Spec) -> str:
    parameters, given = ["self"], [f'"{name}"']
    for p in _attributes(spec):
        if p.name == "generator":
            parameters += [f"{seed}: int = 0" for seed in spec.seeds]
            given += [f"{seed}={seed}" for seed in spec.seeds]
        elif p.name != "calls":
            public = p.replace(name=spec.renamed.get(p.name, p.name))
            parameters.append(declared(public, annotation(p.annotation)))
            given.append(f"{p.name}={public.name}")
    counts = any(p.name == "calls" for p in _attributes(spec))
    older = [f'"{key}"' for key in spec.older_order]
    own = inspect.signature(spec.function).parameters.values()
    return (
        f"class {name}(Primitive):\n"
        f'    _spec = PRIMITIVES["{name}"]\n'
        + ("    _calls: torch.Tensor | None = None\n\n" if counts else "\n")
        + (listed("@older_order", older, "", 4) if older else "")
        + source.taking_old(spec.renamed, 4)
        + listed("def __init__", parameters, " -> None:", 4)
        + listed("self._configure", given, "", 8)
        + (f"        self._calls = {_COUNTER}\n\n" if counts else "\n")
        + call_method(spec, [p for p in own if p.kind is not p.KEYWORD_ONLY])
    )


def modules() -> dict[str, str]:
    folders: dict[str, dict[str, str]] = defaultdict(dict)
    for name, spec in sorted(PRIMITIVES.items()):
        folders[spec.function.__module__.split(".")[1]][name] = _class(name, spec)
    texts = {
        f"ops/generated/{folder}_ops.py": source.module(
            f"The primitives of `ops_map.{folder}`.", classes.values(), classes
        )
        for folder, classes in folders.items()
    }
    imports = "".join(f"from ms2torch.ops.generated.{f}_ops import *\n" for f in sorted(folders))
    return {**texts, "ops/generated/__init__.py": source.HEADER + imports}
