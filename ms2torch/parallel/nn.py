"""`mindspore.parallel.nn`."""

from ms2torch.nn.wrap.cell_wrapper import GradAccumulationCell as GradAccumulation
from ms2torch.nn.wrap.cell_wrapper import MicroBatchInterleaved, PipelineCell
from ms2torch.nn.wrap.cell_wrapper import PipelineCell as Pipeline
from ms2torch.nn.wrap.grad_reducer import PipelineGradReducer

__all__ = [
    "GradAccumulation",
    "MicroBatchInterleaved",
    "Pipeline",
    "PipelineCell",
    "PipelineGradReducer",
]
