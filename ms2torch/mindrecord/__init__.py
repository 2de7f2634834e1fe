"""`mindspore.mindrecord`."""

import ms2torch.core  # It must be the first to import torch.
from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.mindrecord.record_files import *

__getattr__ = _missing_names(__name__)
