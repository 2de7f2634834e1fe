"""`mindspore.nn.metrics`, which 2.x also calls `mindspore.train.metrics`."""

from ms2torch.nn.evaluation.averages import *
from ms2torch.nn.evaluation.base import *
from ms2torch.nn.evaluation.by_name import *
from ms2torch.nn.evaluation.classes import *
from ms2torch.nn.evaluation.confusion import *
from ms2torch.nn.evaluation.regions import *

__all__ = [name for name, value in list(globals().items()) if callable(value)]
