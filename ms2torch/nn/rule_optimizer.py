"""What the built-in optimizers share: running an update rule on each batch of Parameters."""

from collections.abc import Sequence
from typing import Annotated, Any

from ms2torch.core import context, notices
from ms2torch.core.dispatch import call
from ms2torch.core.parameter import Parameter
from ms2torch.nn.optimizer_base import Optimizer
from ms2torch.nn.schedules import float_only
from ops_map import tensor_lists, update_rules
from ops_map.signatures import within

Beta = Annotated[float, float_only, within(0, 1, ends="()")]
State = Sequence[Sequence[Parameter]]


class RuleOptimizer(Optimizer):
    def _step(
        self,
        rule: update_rules.Rule,
        state: State,
        gradients: Sequence[Any],
        settings: Sequence[Any],
        **flags: Any,
    ) -> tuple[bool, ...]:
        """The usual step, whose weight decay is added to the gradient."""
        gradients = self._prepared(gradients)
        return self._update(rule, state, gradients, (self._begin_step(),), settings, **flags)

    def _update(
        self,
        rule: update_rules.Rule,
        state: State,
        gradients: Sequence[Any],
        columns: Sequence[Sequence[Any]],
        settings: Sequence[Any],
        together: bool = False,
        **flags: Any,
    ) -> tuple[bool, ...]:
        """`columns` holds the settings that differ between batches, the rates first.

        With `together`, the rule runs on a whole batch at once, with foreach kernels.
        """
        run = tensor_lists.update_together if together else update_rules.update_all
        for places in self._batches:
            *states, grads = [
                [each[i] for i in places] for each in (self.parameters, *state, gradients)
            ]
            rate, *own = [column[places[0]] for column in columns]
            numbers = (self._step_size(rate), *own, *settings)
            call(run, states, grads, numbers, rule=rule, flags=flags)
        return (True,) * self.param_length

    def _step_size(self, rate: Any) -> Any:
        return rate

    def _note_dense_gradients(self) -> None:
        """For a rule that would leave the rows outside a sparse gradient alone."""
        if context.get_context("enable_sparse"):
            notices.substitute(
                f"{self.cls_name} gets dense gradients, even with enable_sparse",
                "updated every row of an embedding table",
                "Leave enable_sparse off to ask for that.",
            )
