"""Ends a training script after two steps of each of its training networks, and prints the losses.

A step is an outermost call of a Cell that holds an optimizer. Its smallest result is the loss.
"""

import json
import os
import sys

STEPS = 2


def watch():
    import numpy as np

    from ms2torch import nn
    from ms2torch.core.wrapping import tensors_in

    call, losses, first = nn.Cell.__call__, {}, {}

    def sums(optimizers):
        weights = [weight for optimizer in optimizers for weight in optimizer.parameters]
        return np.array([weight.asnumpy().sum(dtype=float) for weight in weights])

    def outermost(cell, *args, **keywords):
        nn.Cell.__call__ = call
        try:
            optimizers = [c for _, c in cell.cells_and_names() if isinstance(c, nn.Optimizer)]
            if optimizers and id(cell) not in first:
                first[id(cell)] = optimizers, sums(optimizers)
            result = call(cell, *args, **keywords)
            if optimizers:
                loss = min(tensors_in([result]), key=lambda tensor: tensor.size)
                losses.setdefault(id(cell), []).append(float(loss.asnumpy().mean()))
                report()
            return result
        finally:
            nn.Cell.__call__ = outermost

    def report():
        if min(map(len, losses.values())) >= STEPS:
            before = np.concatenate([start for _, start in first.values()])
            after = np.concatenate([sums(optimizers) for optimizers, _ in first.values()])
            found = {"losses": [*losses.values()], "weights": len(after)}
            found |= {
                "moved": int((before != after).sum()),
                "finite": bool(np.isfinite(after).all()),
            }
            names = [w.name for group, _ in first.values() for o in group for w in o.parameters]
            found["unmoved"] = np.array(names)[before == after].tolist()
            print("\nSTEPS", json.dumps(found), flush=True)
            sys.exit()

    nn.Cell.__call__ = outermost


if "MS2TORCH_PYTHON" in os.environ:  # In the script's process, and not in the command's.
    cores = max(os.cpu_count(), 4)  # CTPN refuses a machine with fewer.
    os.cpu_count = lambda: cores
    watch()
