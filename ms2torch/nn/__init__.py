"""`mindspore.nn`."""

import ms2torch.capture
from ms2torch.core.cell import Cell
from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.core.parameter import Parameter
from ms2torch.nn.dynamic_lr import *
from ms2torch.nn.grad import *
from ms2torch.nn.layer.activation import *
from ms2torch.nn.layer.adaptive_pooling import *
from ms2torch.nn.layer.arrays import *
from ms2torch.nn.layer.basic import *
from ms2torch.nn.layer.combined import *
from ms2torch.nn.layer.container import *
from ms2torch.nn.layer.conv import *
from ms2torch.nn.layer.embedding import *
from ms2torch.nn.layer.fake_quant import *
from ms2torch.nn.layer.image import *
from ms2torch.nn.layer.lstm import *
from ms2torch.nn.layer.math import *
from ms2torch.nn.layer.normalization import *
from ms2torch.nn.layer.padding import *
from ms2torch.nn.layer.pooling import *
from ms2torch.nn.layer.quant import *
from ms2torch.nn.layer.resampling import *
from ms2torch.nn.layer.rnns import *
from ms2torch.nn.layer.tensor_array import *
from ms2torch.nn.layer.thor import *
from ms2torch.nn.layer.timedistributed import *
from ms2torch.nn.layer.transformer import *
from ms2torch.nn.learning_rate_schedule import *
from ms2torch.nn.loss.loss import *
from ms2torch.nn.loss.margin import *
from ms2torch.nn.loss.segmentation import *
from ms2torch.nn.metrics import *
from ms2torch.nn.optim.classic import *
from ms2torch.nn.optim.optimizer import *
from ms2torch.nn.wrap.cell_wrapper import *
from ms2torch.nn.wrap.grad_reducer import *
from ms2torch.nn.wrap.loss_scale import *

__getattr__ = _missing_names(__name__)
