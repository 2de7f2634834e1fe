"""`mindspore.dataset`."""

import contextlib as _contextlib
import typing as _typing

import ms2torch.core
from ms2torch.dataset.callback import DSCallback
from ms2torch.dataset.config import (
    ErrorSamplesMode,
    get_callback_timeout,
    get_debug_mode,
    get_enable_watchdog,
    get_error_samples_mode,
    get_multiprocessing_start_method,
    get_multiprocessing_timeout_interval,
    get_num_parallel_workers,
    get_seed,
    get_video_backend,
    set_seed,
    set_video_backend,
)
from ms2torch.dataset.debug import DebugHook
from ms2torch.dataset.engine.annotated_sources import *
from ms2torch.dataset.engine.batching import *
from ms2torch.dataset.engine.graphs import *
from ms2torch.dataset.engine.image_sources import *
from ms2torch.dataset.engine.iterators import DictIterator, TupleIterator
from ms2torch.dataset.engine.mapping import *
from ms2torch.dataset.engine.ordering import *
from ms2torch.dataset.engine.pipeline import *
from ms2torch.dataset.engine.python_sources import *
from ms2torch.dataset.engine.record_sources import *
from ms2torch.dataset.engine.samplers import *
from ms2torch.dataset.engine.schemas import *
from ms2torch.dataset.engine.serializing import *
from ms2torch.dataset.engine.sources import *
from ms2torch.dataset.engine.streamed_sources import *
from ms2torch.dataset.readers.audio import *
from ms2torch.dataset.readers.classification import *
from ms2torch.dataset.readers.corpora import *
from ms2torch.dataset.readers.digits import *
from ms2torch.dataset.readers.faces import *
from ms2torch.dataset.readers.scenes import *
from ms2torch.dataset.readers.synthetic import *
from ms2torch.dataset.readers.translation import *
from ms2torch.dataset.utils import LineReader

# MindSpore imports it, so libraries get by with `import PIL` and then use `PIL.Image`.
with _contextlib.suppress(ImportError):
    import PIL.Image as _Image

if _typing.TYPE_CHECKING:  # It loads on first use.
    from ms2torch.dataset import text
