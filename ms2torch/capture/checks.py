"""Taking the checks on data out of a graph, for a device that must not assert by itself."""

from collections.abc import Callable
from typing import Any

import torch

from ops_map import assertions, torch_private


def as_outputs(module: Any) -> list[str]:
    """Make the graph return one more bool for each kind of check, and give their messages."""
    graph, found = module.graph, dict[str, Any]()
    for node in graph.find_nodes(op="call_function", target=torch_private.device_assertion):
        condition, message = node.args
        if torch_private.is_transformed(condition.meta["example_value"]):
            continue  # It cannot leave its transform.
        if message in found:
            with graph.inserting_before(node):
                condition = graph.call_function(torch.logical_and, (found[message], condition))
        found[message] = condition
        graph.erase_node(node)
    output = graph.output_node()
    output.args = ((*output.args[0], *found.values()),)
    module.recompile()
    return list(found)


def checked(built: Callable[..., Any], messages: list[str]) -> Callable[..., Any]:
    def run(*inputs: Any) -> Any:
        results = built(*inputs)
        count = len(results) - len(messages)
        for condition, message in zip(results[count:], messages, strict=True):
            assertions.keep(condition, message)
        return results[:count]

    return run
