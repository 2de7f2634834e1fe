"""`mindspore.experimental`."""

from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.experimental.map_parameter import MapParameter

__getattr__ = _missing_names(__name__)
