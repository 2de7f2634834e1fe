"""`mindspore.dataset`."""

import ms2torch.core
from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.dataset.engine.annotated_sources import *
from ms2torch.dataset.engine.batching import *
from ms2torch.dataset.engine.graphs import *
from ms2torch.dataset.engine.image_sources import *
from ms2torch.dataset.engine.mapping import *
from ms2torch.dataset.engine.ordering import *
from ms2torch.dataset.engine.pipeline import Dataset
from ms2torch.dataset.engine.python_sources import *
from ms2torch.dataset.engine.record_sources import *
from ms2torch.dataset.engine.samplers import *
from ms2torch.dataset.engine.schemas import *
from ms2torch.dataset.engine.sources import *
from ms2torch.dataset.engine.streamed_sources import *

__getattr__ = _missing_names(__name__)
