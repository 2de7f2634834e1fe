"""`mindspore.experimental`."""

from ms2torch.experimental.map_parameter import MapParameter
