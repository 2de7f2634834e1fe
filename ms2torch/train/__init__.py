"""`mindspore.train`."""

import ms2torch.capture
from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.nn.evaluation import *
from ms2torch.train.callbacks import *
from ms2torch.train.checkpoint_callback import *
from ms2torch.train.checkpoint_loading import *
from ms2torch.train.checkpoint_saving import *
from ms2torch.train.checkpoint_tools import *
from ms2torch.train.exporting import *
from ms2torch.train.feeding import *
from ms2torch.train.fitting import *
from ms2torch.train.loss_scalers import (
    DynamicLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
)
from ms2torch.train.mixed_precision import build_train_network
from ms2torch.train.monitors import *
from ms2torch.train.steering import *
from ms2torch.train.summaries import *

__getattr__ = _missing_names(__name__)
