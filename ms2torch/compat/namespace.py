"""The names at the top of `mindspore`."""

from ms2torch.autodiff import (
    _no_grad,
    get_grad,
    grad,
    jacfwd,
    jacrev,
    jvp,
    recompute,
    value_and_grad,
    vjp,
    vmap,
)
from ms2torch.capture import jit, lazy_inline, ms_function
from ms2torch.core.context import *
from ms2torch.core.dtype import *
from ms2torch.core.generators import (
    Generator,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    set_rng_state,
)
from ms2torch.core.parallel import *
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.runtime import (
    Event,
    Stream,
    StreamCtx,
    current_stream,
    default_stream,
    empty_cache,
    get_current_device,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_peak_memory_stats,
    set_deterministic,
    set_device,
    set_recursion_limit,
    synchronize,
)
from ms2torch.core.seeding import get_seed, set_seed
from ms2torch.core.sparse import *
from ms2torch.core.tensor import Tensor, tensor  # type: ignore[assignment]
from ms2torch.nn.evaluation import *
from ms2torch.ops.later_functions import is_tensor
from ms2torch.ops.mapping import constexpr, jit_class, ms_class, mutable
from ms2torch.train.callbacks import *
from ms2torch.train.checkpoint_callback import *
from ms2torch.train.checkpoint_loading import *
from ms2torch.train.checkpoint_saving import *
from ms2torch.train.checkpoint_tools import *
from ms2torch.train.exporting import *
from ms2torch.train.feeding import *
from ms2torch.train.fitting import *
from ms2torch.train.loss_scalers import (
    DynamicLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
)
from ms2torch.train.mixed_precision import build_train_network
from ms2torch.train.monitors import *
from ms2torch.train.profiling import *
from ms2torch.train.steering import *
from ms2torch.train.summaries import *

from_numpy = Tensor.from_numpy
