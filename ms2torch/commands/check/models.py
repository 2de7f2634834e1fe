"""`check` of a MindIR file: its inputs, outputs and weights, and what it needs that is missing."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ms2torch.formats.mindir import reading
from ms2torch.formats.mindir.graphs import Model, TensorType, leaves
from ms2torch.mindir import loading, simplifying


def _described(kind: TensorType) -> dict[str, Any]:
    """An open size is null."""
    shape = kind.shape and [None if size == -1 else size for size in kind.shape]
    return {"dtype": str(kind.dtype).removeprefix("torch."), "shape": shape}


@dataclass
class Report:
    model: Model
    unsupported: list[str]

    @property
    def status(self) -> int:
        return int(bool(self.unsupported))

    def _facts(self) -> dict[str, Any]:
        main, weights = self.model.main, self.model.weights.values()
        inputs = [(name, leaf) for name, kind in main.inputs.items() for leaf in leaves(kind)]
        return {
            "version": 1,
            "written_by": self.model.version,
            "inputs": [{"name": n.rpartition(":")[2], **_described(leaf)} for n, leaf in inputs],
            "outputs": [_described(leaf) for leaf in leaves(main.type)],
            "weights": len(weights),
            "weight_bytes": sum(weight.values.nbytes for weight in weights),
            "subgraphs": len(self.model.functions),
            "primitives": dict(Counter(node.op for node in self.model.nodes()).most_common()),
            "unsupported": self.unsupported,
        }

    def as_json(self) -> str:
        return json.dumps(self._facts(), indent=2)

    def __str__(self) -> str:
        facts = self._facts()
        lines = [f"input   {x['name']}: {x['dtype']} {x['shape'] or []}" for x in facts["inputs"]]
        lines += [f"output  {x['dtype']} {x['shape'] or []}" for x in facts["outputs"]]
        lines += [
            f"It has {len(self.model.nodes())} nodes, {facts['subgraphs']} subgraphs, and "
            f"{facts['weights']} weights of {facts['weight_bytes'] / 1e6:.1f} MB."
        ]
        counts = facts["primitives"]
        lines += [f"unsupported  {name} ({counts.get(name, 1)})" for name in self.unsupported]
        lines += ["Blocked." if self.status else "Ready: mindspore.load and nn.GraphCell run it."]
        return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def check(path: Path) -> Report:
    model = reading.read(path)
    missing = simplifying.unsupported(model)
    try:
        missing or loading.graph_of(model, path)
    except NotImplementedError as error:  # An attribute that a primitive refuses.
        missing = [str(error).partition(": ")[2].splitlines()[0]]
    return Report(model, missing)
