"""`mindspore.nn.metrics`, which 2.x also calls `mindspore.train.metrics`."""

from ms2torch.nn.metrics.averages import *
from ms2torch.nn.metrics.base import *
from ms2torch.nn.metrics.by_name import *
from ms2torch.nn.metrics.classes import *
from ms2torch.nn.metrics.confusion import *
from ms2torch.nn.metrics.regions import *

__all__ = [name for name, value in list(globals().items()) if callable(value)]
