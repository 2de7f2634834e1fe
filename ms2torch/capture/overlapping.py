"""Starting each reduction over processes as soon as its gradients are there."""

from typing import Any


def _starts(node: Any) -> bool:
    """Inductor's graph has the operation as an argument of one that keeps its order."""
    return any("ms2torch.start_reduction" in str(part) for part in (node.target, *node.args[1:2]))


def has_reductions(graph: Any) -> bool:
    return any(map(_starts, graph.nodes))


def _only_passes_on(node: Any) -> bool:
    name = getattr(node.target, "__name__", "")
    return name.startswith(("getitem", "_make_token")) or getattr(node.target, "is_view", False)


def start_early(graph: Any) -> None:
    """Only the starts move, and the views that they take, so random draws keep their order."""

    def hoist(node: Any) -> None:
        for source in [own for own in node.all_input_nodes if _only_passes_on(own)]:
            hoist(source)
        first = graph.find_nodes(op="placeholder")[-1]
        if (latest := max([first, *node.all_input_nodes])).next is not node:
            latest.append(node)

    for start in [node for node in graph.nodes if _starts(node)]:
        hoist(start)
