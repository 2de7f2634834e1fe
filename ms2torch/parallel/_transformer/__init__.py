"""The parts of MindSpore's sharded transformer that libraries borrow, on one device."""

from ms2torch.parallel._transformer.encoder import *
from ms2torch.parallel._transformer.loss import *
from ms2torch.parallel._transformer.op_parallel_config import *
from ms2torch.parallel._transformer.transformer import *
