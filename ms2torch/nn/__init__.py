"""`mindspore.nn`."""

import ms2torch.capture
from ms2torch.core.cell import Cell
from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.core.parameter import Parameter
from ms2torch.nn.activations import *
from ms2torch.nn.adaptive_poolings import *
from ms2torch.nn.array_layers import *
from ms2torch.nn.basic_layers import *
from ms2torch.nn.combined_layers import *
from ms2torch.nn.containers import *
from ms2torch.nn.convolutions import *
from ms2torch.nn.embedding_lookups import *
from ms2torch.nn.evaluation import *
from ms2torch.nn.gradient_cells import *
from ms2torch.nn.gradient_reducing import *
from ms2torch.nn.image_layers import *
from ms2torch.nn.loss_scaling import *
from ms2torch.nn.losses import *
from ms2torch.nn.lstms import *
from ms2torch.nn.margin_losses import *
from ms2torch.nn.math_layers import *
from ms2torch.nn.normalizations import *
from ms2torch.nn.optimizer_base import *
from ms2torch.nn.optimizers import *
from ms2torch.nn.paddings import *
from ms2torch.nn.poolings import *
from ms2torch.nn.quantized_layers import *
from ms2torch.nn.quantizers import *
from ms2torch.nn.rate_lists import *
from ms2torch.nn.recurrent_layers import *
from ms2torch.nn.resampling_layers import *
from ms2torch.nn.schedules import *
from ms2torch.nn.segmentation_losses import *
from ms2torch.nn.tensor_arrays import *
from ms2torch.nn.time_distributed import *
from ms2torch.nn.training import *
from ms2torch.nn.transformers import *

__getattr__ = _missing_names(__name__)
