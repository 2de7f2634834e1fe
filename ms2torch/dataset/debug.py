"""`mindspore.dataset.debug`: hooks that see what goes into a map, and what each operation gives."""

import abc
import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

__all__ = ["DebugHook", "PrintDataHook", "PrintMetaDataHook"]


class DebugHook(abc.ABC):
    def __init__(self, prev_op_name: str | None = None) -> None:
        self.prev_op_name = prev_op_name
        self.is_first_op: bool | None = None

    def __call__(self, *args: Any) -> tuple[Any, ...]:
        if self.prev_op_name:
            side = "INPUT" if self.is_first_op else "OUTPUT"
            print(f"[Dataset debugger] {side} of [{self.prev_op_name}]", flush=True)
        self.compute(args)
        return args

    @abc.abstractmethod
    def compute(self, *args: Any) -> Any:
        """It is given one argument: the tuple of columns."""

    def set_previous_op_name(self, prev_op_name: str) -> None:
        self.prev_op_name = prev_op_name

    def set_is_first(self, is_first_op: bool) -> None:
        self.is_first_op = is_first_op


class PrintMetaDataHook(DebugHook):
    def compute(self, *args: Any) -> None:
        for place, array in enumerate(map(np.asarray, args[0])):
            print(f"Column {place}: {array.dtype} {array.shape}", flush=True)


class PrintDataHook(DebugHook):
    def compute(self, *args: Any) -> None:
        for place, array in enumerate(map(np.asarray, args[0])):
            print(f"Column {place}: {array}", flush=True)


def with_hooks(operations: Sequence[object], hooks: Sequence[DebugHook]) -> list[Any]:
    def beside(operation: object, is_first: bool) -> list[DebugHook]:
        copies = [copy.copy(hook) for hook in hooks]
        for hook in copies:
            hook.set_previous_op_name(getattr(operation, "__name__", type(operation).__name__))
            hook.set_is_first(is_first)
        return copies

    after = [step for operation in operations for step in (operation, *beside(operation, False))]
    return [*beside(operations[0], True), *after]
