"""`mindspore.mint`: MindSpore's copy of PyTorch's interface."""

from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.mint.functions import *

__getattr__ = _missing_names(__name__)
