"""`mindspore.dataset`. `plans.py` says how a pipeline runs."""

import ms2torch.core
from ms2torch.core.errors import missing_names as _missing_names
from ms2torch.dataset.annotated_sources import *
from ms2torch.dataset.batching import *
from ms2torch.dataset.graphs import *
from ms2torch.dataset.image_sources import *
from ms2torch.dataset.mapping import *
from ms2torch.dataset.ordering import *
from ms2torch.dataset.pipeline import Dataset
from ms2torch.dataset.python_sources import *
from ms2torch.dataset.record_sources import *
from ms2torch.dataset.samplers import *
from ms2torch.dataset.schemas import *
from ms2torch.dataset.sources import *
from ms2torch.dataset.streamed_sources import *

__getattr__ = _missing_names(__name__)
