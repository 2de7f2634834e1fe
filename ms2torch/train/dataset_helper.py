"""Feeding a dataset to a network, step by step or in sink mode.

In MindSpore's sink mode the device runs many steps for one call. Here each step is a call, but
the program sees the same: one result, and one round of callbacks, for all of them.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from ms2torch.core import context
from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.wrapping import tensors_in
from ops_map.environment import current_device
from ops_map.signatures import PositiveInt

__all__ = ["DatasetHelper", "connect_network_with_dataset", "data_sink"]


def _positive_or_all(name: str, value: int) -> int:
    if value <= 0 and value != -1:
        raise ValueError(f"'{name}' must be positive, or -1 for a whole epoch, but is {value}.")
    return value


SinkSize = Annotated[int, _positive_or_all]


def can_sink() -> bool:
    return context.get_context("device_target") != "CPU"


class DatasetHelper:
    """Each `for` is one epoch. In sink mode it gives (), and a connected network takes the rows."""

    def __init__(
        self,
        dataset: Any,
        dataset_sink_mode: bool = True,
        sink_size: int = -1,
        epoch_num: int = 1,
    ) -> None:
        self.dataset = dataset
        self._sinks = argument(self, "dataset_sink_mode", dataset_sink_mode, bool)
        self._size = argument(self, "sink_size", sink_size, SinkSize)
        if self._sinks and sink_size == -1:
            self._size = dataset.get_dataset_size()
        #: How many steps one call of a connected network runs.
        self.steps_per_call = self._size if self._sinks and context.wants_graph() else 1
        self.iter = dataset.create_tuple_iterator(num_epochs=-1)
        self._rows = self.iter
        #: What `send_ahead` has read: a row, None for the end of an epoch, or an exception.
        self._ahead: list[Any] = []

    def __iter__(self) -> Iterator[Any]:
        if self._sinks:
            return iter([()] * (self._size // self.steps_per_call))
        self._rows = iter(self.iter)
        return iter(self._read, None)

    def __next__(self) -> Any:
        return () if self._sinks else next(self.iter)

    def _read(self) -> Any:
        found = self._ahead.pop() if self._ahead else next(self._rows, None)
        if isinstance(found, Exception):
            raise found
        return found

    def send_ahead(self) -> None:
        """Start the next row on its way to an accelerator, which is busy with this step."""
        # A program may change a synchronised dataset's next row from a callback.
        is_sync = getattr(self.dataset, "is_sync", bool)()
        if not self._ahead and current_device().type != "cpu" and not is_sync:
            try:
                self._ahead.append(next(self._rows, None))
            except Exception as error:
                self._ahead.append(error)
            for tensor in tensors_in(self._ahead):
                residence.upload(tensor)

    def next_row(self) -> Any:
        """After the last row of an epoch comes the first of the next."""
        row = self._read() or self._read()
        if row is None:
            raise located(ValueError, "the dataset has no rows.")
        return row

    def feed(self, network: Callable[..., Any]) -> Any:
        for _ in range(self.steps_per_call):
            outputs = network(*self.next_row())
        return outputs

    def types_shapes(self) -> tuple[list[Any], list[Any]]:
        types = [mstype.pytype_to_dtype(dtype) for dtype in self.dataset.output_types()]
        return types, self.dataset.output_shapes()

    def sink_size(self) -> int:
        return self._size

    def continue_send(self) -> None:
        """Rows are read one at a time, so there is no queue to resume or pause."""

    stop_send = continue_send

    def release(self) -> None:
        getattr(self.iter, "stop", lambda: None)()


class _Connected(Cell):
    def __init__(self, network: Cell, helper: DatasetHelper) -> None:
        super().__init__(auto_prefix=False)
        self.network, self._helper = network, helper

    def __call__(self) -> Any:
        return self._helper.feed(self.network)


def connect_network_with_dataset(network: Cell, dataset_helper: DatasetHelper) -> Cell:
    if not dataset_helper._sinks:
        raise located(RuntimeError, "only a DatasetHelper in sink mode can be connected.")
    inner = network.network if isinstance(network, _Connected) else network
    return _Connected(inner, dataset_helper)


def data_sink(
    fn: Callable[..., Any],
    dataset: object,
    sink_size: int = 1,
    jit_config: object = None,
    input_signature: object = None,
) -> Callable[[], Any]:
    """A function that calls `fn` on the next `sink_size` rows, and gives the last result."""
    helper = DatasetHelper(
        dataset, True, argument("data_sink", "sink_size", sink_size, PositiveInt)
    )
    helper.steps_per_call = sink_size
    return functools.partial(helper.feed, fn)
