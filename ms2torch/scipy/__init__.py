"""`mindspore.scipy`."""

from ms2torch.scipy import fft, linalg, optimize
