"""The transforms of `mindspore.dataset.vision`. Arrays go to OpenCV, and PIL images to Pillow."""

from ms2torch.dataset.transforms.composing import RandomSelectSubpolicy, UniformAugment, not_random
from ms2torch.dataset.vision.base import ImageTransform as ImageTensorOperation
from ms2torch.dataset.vision.boxes import *
from ms2torch.dataset.vision.colours import *
from ms2torch.dataset.vision.conversions import *
from ms2torch.dataset.vision.crops import *
from ms2torch.dataset.vision.files import *
from ms2torch.dataset.vision.mixing import *
from ms2torch.dataset.vision.modes import *
from ms2torch.dataset.vision.policies import *
from ms2torch.dataset.vision.video import *
from ms2torch.dataset.vision.warps import *
