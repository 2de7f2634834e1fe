"""What the current thread is in the middle of."""

import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ms2torch.core.precision import Precision
    from ms2torch.core.tape import Tape


class State(threading.local):
    def __init__(self) -> None:
        #: Inside a root, whose Cells are called directly, traced or not.
        self.inline = False
        #: Inside a root that could not be captured whole, whose Cells are roots themselves.
        self.split = False
        #: The program runs this code as a graph, so its calls mean what they mean there.
        self.graph_meaning = False
        #: What a graph has left to be done once it has run: functions, with their arguments.
        self.deferred: list[tuple[Any, ...]] = []
        #: The gradient being taken.
        self.tape: Tape | None = None
        #: Inside a Cell that was given a precision by `to_float`.
        self.precision: Precision | None = None
        #: Inside an operation that runs under `launching.switched`.
        self.switched = False
        #: While `compare` looks for a primitive: given each one's name and result, to pass on.
        self.watcher: Any = None


state = State()
