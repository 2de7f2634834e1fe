"""`mindspore.ops.functional`: every function of `ops`."""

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
