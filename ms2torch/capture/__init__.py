"""Graph mode and fusion, through torch.compile."""

import ms2torch.autodiff
from ms2torch.capture.jit import jit, ms_function
from ms2torch.capture.running import run
from ms2torch.core.runner import runner

__all__ = ["jit", "ms_function"]

runner.run = run
