"""The transforms of `mindspore.dataset.vision`. Arrays go to OpenCV, and PIL images to Pillow."""

from ms2torch.dataset.transforms.composing import RandomSelectSubpolicy, UniformAugment
from ms2torch.dataset.vision.boxes import *
from ms2torch.dataset.vision.colours import *
from ms2torch.dataset.vision.conversions import *
from ms2torch.dataset.vision.crops import *
from ms2torch.dataset.vision.mixing import *
from ms2torch.dataset.vision.modes import *
from ms2torch.dataset.vision.warps import *
