"""`mindspore.mint.nn`."""

from ms2torch.mint.nn import functional
