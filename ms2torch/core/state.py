"""What the current thread is in the middle of."""

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ms2torch.core.autocast import AmpStrategy
    from ms2torch.core.gradients.tape import Tape
    from ms2torch.core.precision import Precision


class Execution(NamedTuple):
    capture: bool
    fuse: str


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
        #: Inside a Cell that was given a precision by `to_float`, or by amp's level "auto".
        self.precision: Precision | AmpStrategy | None = None
        #: Inside an operation that runs under `launching.switched`.
        self.switched = False
        #: How many split calls are running, one inside another.
        self.split_depth = 0
        #: Inside a root that is fused block by block: what runs the calls between its blocks.
        self.between_blocks: Any = None
        #: The `jit_level` of the root that is being run split, which its children inherit.
        self.fuse: str | None = None
        #: How `compare` wants this call executed, whatever the program and the options say. Even
        #: the smallest Cells are then compiled, and a fused graph runs as it is, unchecked.
        self.forced: Execution | None = None
        #: How many calls have run a fused graph and an unfused one, and how many roots were split.
        self.fused_calls = self.unfused_calls = self.splits = 0
        #: In a trace: the condition under which the optimizer that is called next undoes its work.
        self.skips_update: Any = None
        #: Is given each primitive's name and result, to pass on.
        #: It gets those of a write only if it `sees_writes`.
        self.watcher: Any = None
        #: Inside an outermost call that is sharded, and the primitive whose strategy applies.
        self.is_sharded = False
        self.primitive: Any = None
        #: In a sharded gradient, its stand-ins. In a pipeline, what is told of each piece.
        self.loan: Any = None
        self.walk: Any = None

    def meaning(self) -> dict[str, Any]:
        """What decides the meaning of code, for `changed` to bring back when it runs later."""
        return {"graph_meaning": self.graph_meaning, "precision": self.precision}

    @contextlib.contextmanager
    def changed(self, **values: object) -> Iterator[None]:
        """Code that Dynamo traces, or that every call runs, sets and restores its field itself."""
        before = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(before)


state = State()
