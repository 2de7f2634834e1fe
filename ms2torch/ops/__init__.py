"""`mindspore.ops`."""

import ms2torch.capture
from ms2torch.autodiff import *
from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.core.primitive import *
from ms2torch.core.tensor import Tensor
from ms2torch.ops import input_names as _input_names
from ms2torch.ops import later_methods as _later_methods
from ms2torch.ops.array_functions import *
from ms2torch.ops.composites import *
from ms2torch.ops.custom import *
from ms2torch.ops.float_status import *
from ms2torch.ops.functions import *
from ms2torch.ops.fused_primitives import *
from ms2torch.ops.generated import *
from ms2torch.ops.later_functions import *
from ms2torch.ops.layer_functions import *
from ms2torch.ops.loss_functions import *
from ms2torch.ops.mapping import *
from ms2torch.ops.multitype import hyper_add
from ms2torch.ops.namesakes import *
from ms2torch.ops.nn_functions import *
from ms2torch.ops.refused import *
from ms2torch.ops.replay import *
from ms2torch.ops.sparse_functions import *
from ms2torch.ops.structural import *

__getattr__ = _missing_names(__name__)
