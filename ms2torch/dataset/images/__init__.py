"""The transforms of `mindspore.dataset.vision`. Arrays go to OpenCV, and PIL images to Pillow."""

from ms2torch.dataset.composing import RandomSelectSubpolicy, UniformAugment
from ms2torch.dataset.images.boxes import *
from ms2torch.dataset.images.colours import *
from ms2torch.dataset.images.conversions import *
from ms2torch.dataset.images.crops import *
from ms2torch.dataset.images.mixing import *
from ms2torch.dataset.images.modes import *
from ms2torch.dataset.images.warps import *
