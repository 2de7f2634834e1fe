"""`Layout`, which describes how a Tensor is cut over devices."""

import copy
import math
from typing import Any

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ops_map.signatures import whole

_WHOLE = "None"


class Layout:
    """A grid of devices with named axes. Calling it gives each axis of a Tensor some of those."""

    def __init__(
        self,
        device_matrix: tuple[int, ...],
        alias_name: tuple[str, ...],
        rank_list: list[int] | None = None,
    ) -> None:
        self._device_shape = whole(
            "device_matrix", argument(self, "device_matrix", device_matrix, tuple)
        )
        self._alias_name = argument(self, "alias_name", alias_name, tuple)
        names = {argument(self, "alias_name", name, str) for name in alias_name} - {"", _WHOLE}
        if not len(names) == len(alias_name) == len(device_matrix):
            raise located(
                ValueError,
                f"Layout: {alias_name} must give each axis of {device_matrix} its own name, "
                f"other than {_WHOLE!r}.",
            )
        count = math.prod(device_matrix)
        given = argument(self, "rank_list", rank_list, list | None)
        self._rank_list = list(range(count)) if given is None else given
        if len(self._rank_list) != count:
            raise located(ValueError, f"Layout: 'rank_list' must hold {count} ranks, not {given}.")
        self._tensor_map: tuple[Any, ...] | None = None

    def __call__(self, *tensor_map: str | tuple[str, ...]) -> "Layout":
        free = set(self._alias_name)

        def number(name: str | tuple[str, ...]) -> Any:
            """The grid's axes are counted from its last."""
            if isinstance(name, tuple):
                return tuple(map(number, name))
            if name == _WHOLE:
                return -1
            if name not in free:
                raise located(
                    ValueError, f"Layout: {name!r} is used twice, or is none of {self._alias_name}."
                )
            free.remove(name)
            return self._alias_name[::-1].index(name)

        self._tensor_map = tuple(map(number, tensor_map))
        return copy.deepcopy(self)

    def to_dict(self) -> dict[str, Any]:
        if self._tensor_map is None:
            raise located(ValueError, "this Layout has not been called with a Tensor's axes.")
        return {
            "device_matrix": self._device_shape,
            "tensor_map": self._tensor_map,
            "interleaved_parallel": "interleaved_parallel" in self._alias_name,
            "alias_name": self._alias_name,
            "rank_list": self._rank_list,
        }


class _DistributedTensorInfo:
    def __init__(self, distributed_info: Layout) -> None:
        self.layout = argument(self, "distributed_info", distributed_info, Layout)
        self.distributed_info = distributed_info

    @property
    def sharding_strategy(self) -> list[int]:
        """Into how many parts each axis is cut."""
        sizes = (*self.layout._device_shape[::-1], 1)
        axes = [
            at if isinstance(at, tuple) else (at,) for at in self.layout.to_dict()["tensor_map"]
        ]
        return [math.prod(sizes[number] for number in numbers) for numbers in axes]
