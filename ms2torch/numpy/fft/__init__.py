"""`mindspore.numpy.fft`."""

from ms2torch.numpy.fft.generated import *
