"""`mindspore.mindrecord`."""

import ms2torch.core  # It must be the first to import torch.
from ms2torch.formats.record_encryption import set_dec_mode, set_enc_key, set_enc_mode
from ms2torch.mindrecord.converters import *
from ms2torch.mindrecord.exceptions import *
from ms2torch.mindrecord.mindpage import *
from ms2torch.mindrecord.record_files import *
