"""The messages of the files that `SummaryRecord` writes, for programs that read them back."""

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

__all__ = ["Event", "Summary"]
