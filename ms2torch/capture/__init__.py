"""Graph mode and fusion, through torch.compile."""

import ms2torch.autodiff
from ms2torch.capture.jit import jit, lazy_inline, ms_function
from ms2torch.capture.running import run
from ms2torch.core.runner import runner

__all__ = ["jit", "lazy_inline", "ms_function"]

runner.run = run
