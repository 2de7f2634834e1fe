"""The names at the top of `mindspore`."""

from ms2torch.autodiff import (
    _Function,
    _no_grad,
    get_grad,
    grad,
    jacfwd,
    jacrev,
    jvp,
    recompute,
    register_saved_tensors_hooks,
    saved_tensors_hooks,
    value_and_grad,
    vjp,
    vmap,
)
from ms2torch.capture import jit, lazy_inline, ms_function
from ms2torch.capture.jit import enable_dynamic, no_inline
from ms2torch.core.context import *
from ms2torch.core.dtype import *
from ms2torch.core.hardware.runtime import (
    DeviceCtx,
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
    ms_memory_recycle,
    reset_peak_memory_stats,
    set_deterministic,
    set_device,
    set_recursion_limit,
    synchronize,
)
from ms2torch.core.hardware.storage import from_dlpack, frombuffer, swap_tensors, to_dlpack
from ms2torch.core.parallel import *
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.random.generators import (
    Generator,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    set_rng_state,
)
from ms2torch.core.random.seeding import get_seed, set_seed
from ms2torch.core.sparse import *
from ms2torch.core.symbols import Symbol
from ms2torch.core.tensor import Tensor, tensor  # type: ignore[assignment]
from ms2torch.nn.metrics import *
from ms2torch.ops.composite.mapping import constexpr, jit_class, ms_class, mutable
from ms2torch.ops.functional import is_tensor
from ms2torch.train.amp import build_train_network
from ms2torch.train.callback.base import *
from ms2torch.train.callback.checkpoint import *
from ms2torch.train.callback.early_stop_and_lr import *
from ms2torch.train.callback.flops import *
from ms2torch.train.callback.monitors import *
from ms2torch.train.callback.resuming import *
from ms2torch.train.dataset_helper import *
from ms2torch.train.loss_scale_manager import (
    DynamicLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
)
from ms2torch.train.model import *
from ms2torch.train.profiler import Profiler
from ms2torch.train.serialization.exporting import *
from ms2torch.train.serialization.loading import *
from ms2torch.train.serialization.resharding import *
from ms2torch.train.serialization.saving import *
from ms2torch.train.serialization.strategies import *
from ms2torch.train.serialization.tools import *
from ms2torch.train.summary import *

from_numpy = Tensor.from_numpy
