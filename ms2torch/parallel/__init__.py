"""`mindspore.parallel`."""

from ms2torch.core.parallel import *
from ms2torch.train.serialization.resharding import *
from ms2torch.train.serialization.strategies import *
