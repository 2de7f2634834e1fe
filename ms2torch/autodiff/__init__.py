"""Gradients, through torch.autograd."""

import ms2torch.core  # It must be the first to import torch.
from ms2torch.autodiff.batching import vmap
from ms2torch.autodiff.bprop import call_with_bprop, hook_taped_tensor
from ms2torch.autodiff.custom_functions import (
    _Function,
    register_saved_tensors_hooks,
    saved_tensors_hooks,
)
from ms2torch.autodiff.engine import call_for_later_gradient
from ms2torch.autodiff.jacobians import jacfwd, jacrev, jvp, linearize, vjp
from ms2torch.autodiff.recomputing import call_recomputed, recompute
from ms2torch.autodiff.taylor import derivative, jet
from ms2torch.autodiff.transforms import (
    GradOperation,
    _no_grad,
    custom_vjp,
    get_grad,
    grad,
    value_and_grad,
)
from ms2torch.core.runner import runner

__all__ = [
    "GradOperation", "custom_vjp", "derivative", "get_grad", "grad", "jacfwd", "jacrev", "jet",
    "jvp", "linearize", "value_and_grad", "vjp", "vmap",
]  # fmt: skip

runner.call_with_bprop = call_with_bprop
runner.call_recomputed = call_recomputed
runner.call_for_later_gradient = call_for_later_gradient
runner.saved_tensors_hooks = saved_tensors_hooks
runner.hook_taped_tensor = hook_taped_tensor
