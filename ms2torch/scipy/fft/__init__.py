"""`mindspore.scipy.fft`."""

from ms2torch.scipy.fft.generated import *
