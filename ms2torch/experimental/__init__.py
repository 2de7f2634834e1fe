"""`mindspore.experimental`."""

from ms2torch.core.errors import missing_names as _missing_names

__getattr__ = _missing_names(__name__)
