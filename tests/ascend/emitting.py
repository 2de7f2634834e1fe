"""The aten operations that our code would give an NPU. The `meta` device stands in for it."""

import contextlib
import functools
import json
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from torch._C import DispatchKey
from torch._dynamo.backends.common import aot_autograd
from torch.utils._python_dispatch import TorchDispatchMode

from ms2torch.capture import npu
from ms2torch.core.hardware import devices
from ms2torch.options import options
from ops_map import assertions
from ops_map.environment import environment
from tests.ops import test_records as records
from tests.ops.harness import arrays_in

LISTS = Path(__file__).with_name("torch_npu.json")
_COMPOSITE = (
    DispatchKey.CompositeImplicitAutograd,
    DispatchKey.CompositeExplicitAutograd,
    DispatchKey.CompositeExplicitAutogradNonFunctional,
)
#: An NPU leaves their integers to the host, as docs/devices.md says.
_PRODUCTS = ("MatMul", "BatchMatMul")
_INTEGER_PRODUCTS = ("QuantBatchMatmul",)


def release():
    return json.loads(LISTS.read_text())["release"].rpartition(".")[0]


@functools.cache
def torch_npu(part):
    return set(json.loads(LISTS.read_text())[part])


@contextlib.contextmanager
def as_on_an_npu(device="meta"):
    kind = devices.KINDS["npu"]
    facts = {"checks": kind.checks, "has_foreach": kind.has_foreach, "widest_float": torch.float32}
    with (
        mock.patch.multiple(environment, device=torch.device(device), **facts),
        mock.patch.dict(assertions._unread),
    ):
        yield


class Kernels(TorchDispatchMode):
    """Notes each operation that needs a kernel of the device's own. For the others, torch has code
    that calls further operations, and those are followed."""

    def __init__(self):
        super().__init__()
        self.seen, self._kernels = set(), torch_npu("kernels")

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        key = next((key for key in _COMPOSITE if op.has_kernel_for_dispatch_key(key)), None)
        if op is torch.ops.aten._efficientzerotensor.default:  # It has no memory.
            return op(*args, **kwargs)
        if str(op) in self._kernels or key is None:
            self.seen.add(str(op))
        elif not op.is_view:
            with self, contextlib.suppress(NotImplementedError, TypeError, IndexError):
                return op._op_dk(key, *args, **(kwargs or {}))
        return op(*args, **(kwargs or {}))


class Nodes(TorchDispatchMode):
    """Notes what a graph would hold: each operation in its functional form, after our rewrites."""

    def __init__(self):
        super().__init__()
        self.seen, self._rewrites = set(), npu.DECOMPOSITIONS

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        pure = _functional(op)
        if pure in self._rewrites:
            with self:
                self._rewrites[pure](*args, **(kwargs or {}))
        elif pure not in (torch.ops.aten.lift_fresh.default, torch.ops.aten.promote_types.default):
            self.seen.add(str(pure))
        return op(*args, **(kwargs or {}))


def _functional(op):
    name, overload = op._schema.name.partition("::")[2], op._overloadname
    packet = getattr(torch.ops.aten, name.removesuffix("_"), None)
    if name == "native_batch_norm":
        return torch.ops.aten._native_batch_norm_legit_functional.default
    return getattr(packet, overload, op) if op.namespace == "aten" else op


def of_record(case, mode):
    """The operations of a record's samples and of their gradients."""
    is_hosted = case.reads_data or case.name in _INTEGER_PRODUCTS
    with as_on_an_npu("cpu" if is_hosted else "meta"):
        for sample in case.samples:
            dtypes = {array.dtype.name for array in arrays_in(sample.inputs)}
            if "float64" in dtypes or (case.name in _PRODUCTS and "float32" not in dtypes):
                continue
            op, inputs = records.build(case, sample)
            with mode:
                op(*inputs)
            if records.has_gradient(case, sample):
                _, inputs = records.build(case, sample)
                with mode:
                    records.summed_gradients(op, inputs)
    return mode.seen


def gaps_of(case):
    """What a primitive or its gradient needs and torch-npu lacks, by what then happens."""
    gaps = {
        "on the CPU": of_record(case, Kernels()) - torch_npu("kernels"),
        "unfused": set() if case.reads_data else of_record(case, Nodes()) - torch_npu("converters"),
    }
    return {kind: sorted({op.split(".")[1] for op in ops}) for kind, ops in gaps.items() if ops}


def of_fused_call(call):
    """The operations that reach TorchAir, which hands its graph to AOTAutograd as this does."""
    seen = set()

    def compiler(graph, inputs):
        seen.update(str(n.target) for n in graph.graph.nodes if n.op == "call_function")
        return graph.forward

    def get_npu_backend(*, custom_decompositions):
        return aot_autograd(
            fw_compiler=compiler,
            decompositions=custom_decompositions,
            keep_inference_input_mutations=True,
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "torchair", SimpleNamespace(get_npu_backend=get_npu_backend))
        patch.setitem(devices.KINDS, "meta", devices.KINDS["npu"])
        settings = {"mode": "graph", "fuse": "always", "strict": True, "verify_fusion": "never"}
        for name, value in settings.items():
            patch.setattr(options, name, value)
        call()
    return {name for name in seen if "getitem" not in name}
