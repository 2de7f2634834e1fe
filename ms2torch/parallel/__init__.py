"""`mindspore.parallel`, as it is on one device. Sharding over several is refused."""

from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.core.parallel import *
from ms2torch.train.serialization.strategies import *

__getattr__ = _missing_names(__name__)
