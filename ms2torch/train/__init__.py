"""`mindspore.train`."""

import ms2torch.capture
from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.train.checkpoint_loading import *
from ms2torch.train.checkpoint_saving import *
from ms2torch.train.checkpoint_tools import *
from ms2torch.train.loss_scalers import (
    DynamicLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
)
from ms2torch.train.mixed_precision import build_train_network

__getattr__ = _missing_names(__name__)
