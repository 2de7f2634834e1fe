"""`mindspore.communication`: joining the group of processes that `torchrun` started."""

import ms2torch.core  # It must be the first to import torch.
from ms2torch.communication.groups import *
