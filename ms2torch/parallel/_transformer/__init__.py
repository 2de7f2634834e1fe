"""MindSpore's sharded transformer."""

from ms2torch.parallel._transformer.decoder import *
from ms2torch.parallel._transformer.encoder import *
from ms2torch.parallel._transformer.loss import *
from ms2torch.parallel._transformer.op_parallel_config import *
from ms2torch.parallel._transformer.transformer import *
