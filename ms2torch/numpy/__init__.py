"""`mindspore.numpy`."""

import ms2torch.capture
from ms2torch.numpy import arranging, creating, fft, generated, mathematics, number_types
from ms2torch.numpy.arranging import *
from ms2torch.numpy.creating import *
from ms2torch.numpy.generated import *
from ms2torch.numpy.mathematics import *
from ms2torch.numpy.number_types import *

# As in MindSpore, `import *` hides neither the module `copy` nor the built-in `round`.
__all__ = [
    name
    for module in (arranging, creating, generated, mathematics, number_types)
    for name in module.__all__
    if name not in ("copy", "round")
]
