"""The signatures of 2.x's generated primitives, and their instances' names, kept in pyboost.json.

Record them again with real MindSpore 2.10: `python -m tests.recorded.pyboost`.
"""

import json
from pathlib import Path

from tests.recorded.signatures import described

RECORDING = Path(__file__).with_suffix(".json")


def signature(kind):
    """The constructor's parameters and the call's, each as `name=default`."""
    parts = (described(kind), described(kind.__call__))
    return [" ".join(f"{row[0]}={row[1]}".removesuffix("=required") for row in p) for p in parts]


if __name__ == "__main__":
    from mindspore.ops import Primitive
    from mindspore.ops.auto_generate import gen_ops_prim, pyboost_inner_prim

    named = {
        type(value).__name__.removeprefix("_Pyboost").removesuffix("Prim"): name
        for module in (pyboost_inner_prim, gen_ops_prim)
        for name, value in vars(module).items()
        if name.endswith(("_op", "_impl")) and not isinstance(value, type)
    }
    rows = [
        f"{json.dumps(name)}: {json.dumps([*signature(kind), named.get(name)])}"
        for name, kind in sorted(vars(gen_ops_prim).items())
        if isinstance(kind, type) and Primitive in kind.__bases__
    ]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
