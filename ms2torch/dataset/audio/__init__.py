"""The transforms of `mindspore.dataset.audio`. Time is the last axis, and a complex number is a
last axis of two."""

from ms2torch.dataset.audio.base import AudioTensorOperation
from ms2torch.dataset.audio.effects import *
from ms2torch.dataset.audio.features import *
from ms2torch.dataset.audio.filterbanks import *
from ms2torch.dataset.audio.filters import *
from ms2torch.dataset.audio.levels import *
from ms2torch.dataset.audio.masking import *
from ms2torch.dataset.audio.modes import *
from ms2torch.dataset.audio.resampling import *
from ms2torch.dataset.audio.spectrograms import *
