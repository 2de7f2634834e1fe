"""Gradients, through torch.autograd."""

import ms2torch.core  # It must be the first to import torch.
from ms2torch.autodiff.bprop import call_with_bprop
from ms2torch.autodiff.transforms import GradOperation, grad, value_and_grad
from ms2torch.core.runner import runner

__all__ = ["GradOperation", "grad", "value_and_grad"]

runner.call_with_bprop = call_with_bprop
