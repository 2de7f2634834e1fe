"""`mindspore.train`."""

import ms2torch.capture
from ms2torch.nn.metrics import *
from ms2torch.train.amp import build_train_network
from ms2torch.train.callback.base import *
from ms2torch.train.callback.checkpoint import *
from ms2torch.train.callback.early_stop_and_lr import *
from ms2torch.train.callback.flops import *
from ms2torch.train.callback.monitors import *
from ms2torch.train.callback.resuming import *
from ms2torch.train.dataset_helper import *
from ms2torch.train.loss_scale_manager import (
    DynamicLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
)
from ms2torch.train.model import *
from ms2torch.train.serialization.exporting import *
from ms2torch.train.serialization.loading import *
from ms2torch.train.serialization.resharding import *
from ms2torch.train.serialization.saving import *
from ms2torch.train.serialization.strategies import *
from ms2torch.train.serialization.tools import *
from ms2torch.train.summary import *
