"""How far a loop in the user's code is unrolled."""

from collections.abc import Hashable
from dataclasses import dataclass

from ms2torch.capture.dynamo_private import Turn
from ms2torch.core.errors import is_users_file

#: A loop is too long when it passes both a count of turns and this many operations.
MOST_OPERATIONS = 1000
#: For a `while` or a range. It lets a stack of layers through, but not a long sequence's steps.
MOST_TURNS = 64
#: For a loop over items, which are usually a network's Cells, weights or gradients.
MOST_ITEMS = 1024

TOO_LONG = "a loop that is too long to unroll"


@dataclass
class _Start:
    """How things stood at the end of a loop's first turn."""

    counted_turns: int
    operations: int
    turns_since: int = 0


class LoopJudge:
    """Follows the loops of one trace."""

    def __init__(self) -> None:
        self._counted_turns = 0
        self._starts: dict[Hashable, _Start] = {}

    def __call__(self, turn: Turn) -> str | None:
        """The reason to end the trace, if there is one."""
        if not is_users_file(turn.file):
            return None
        self._counted_turns += not turn.over_items
        start = self._starts.get(turn.loop)
        if start is None:
            self._starts[turn.loop] = _Start(self._counted_turns, turn.operations)
            return None
        start.turns_since += 1
        if turn.over_items:
            return TOO_LONG if start.turns_since >= MOST_ITEMS else None
        # The turns of inner loops count too. A range is judged by the turns still to come.
        growth = 1 + turn.left / start.turns_since
        turns = (self._counted_turns - start.counted_turns) * growth
        operations = (turn.operations - start.operations) * growth + turns
        return TOO_LONG if turns >= MOST_TURNS and operations > MOST_OPERATIONS else None
