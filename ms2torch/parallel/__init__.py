"""`mindspore.parallel`, as it is on one device. Sharding over several is refused."""

from ms2torch.core.parallel import *
from ms2torch.train.serialization.resharding import *
from ms2torch.train.serialization.strategies import *
