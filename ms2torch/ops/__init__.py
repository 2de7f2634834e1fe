"""`mindspore.ops`."""

import ms2torch.capture
from ms2torch.autodiff import *
from ms2torch.core.primitive import *
from ms2torch.core.tensor import Tensor
from ms2torch.ops.composite.mapping import *
from ms2torch.ops.composite.multitype_ops import hyper_add
from ms2torch.ops.function.array_func import *
from ms2torch.ops.function.clip_func import *
from ms2torch.ops.function.conv_func import *
from ms2torch.ops.function.generated import *
from ms2torch.ops.function.generated_from_methods import *
from ms2torch.ops.function.image_func import *
from ms2torch.ops.function.loss_func import *
from ms2torch.ops.function.math_func import *
from ms2torch.ops.function.nn_func import *
from ms2torch.ops.function.pooling_func import *
from ms2torch.ops.function.python_func import *
from ms2torch.ops.function.random_func import *
from ms2torch.ops.function.sparse_func import *
from ms2torch.ops.generated import *
from ms2torch.ops.operations._scalar_ops import *
from ms2torch.ops.operations._sequence_ops import *
from ms2torch.ops.operations.control_flow import *
from ms2torch.ops.operations.custom import *
from ms2torch.ops.operations.debugging import *
from ms2torch.ops.operations.float_status import *
from ms2torch.ops.operations.fused import *
from ms2torch.ops.operations.replay import *
from ms2torch.ops.operations.sampled_replay import *
from ms2torch.ops.operations.structural import *
from ms2torch.ops.operations.tensor_arrays import *
