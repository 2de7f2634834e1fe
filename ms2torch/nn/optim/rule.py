"""What the built-in optimizers share: running an update rule on each batch of Parameters."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from ms2torch.core.dispatch import call
from ms2torch.core.gradients.row_gradients import as_dense, is_rows
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.nn.learning_rate_schedule import float_only
from ms2torch.nn.optim.optimizer import Optimizer
from ops_map.optim import rules, sparse_primitives, tensor_lists
from ops_map.signatures import within

Beta = Annotated[float, float_only, within(0, 1, ends="()")]
State = Sequence[Sequence[Parameter]]


class RuleOptimizer(Optimizer):
    #: What a sparse gradient limits to its rows: nothing, the weight decay, or the whole update.
    _by_rows: Literal["nothing", "decay", "update"] = "nothing"

    def _step(
        self,
        rule: rules.Rule,
        state: State,
        gradients: Sequence[Any],
        settings: Sequence[Any],
        **flags: Any,
    ) -> tuple[bool, ...]:
        """The usual step, whose weight decay is added to the gradient."""
        self._expect_gradients(gradients)
        if self._by_rows == "nothing":
            gradients = [as_dense(gradient) for gradient in gradients]
        gradients = self._prepared(gradients)
        return self._update(rule, state, gradients, (self._begin_step(),), settings, **flags)

    def _update(
        self,
        rule: rules.Rule,
        state: State,
        gradients: Sequence[Any],
        columns: Sequence[Sequence[Any]],
        settings: Sequence[Any],
        together: bool = False,
        **flags: object,
    ) -> tuple[bool, ...]:
        """`columns` holds the settings that differ between batches, the rates first.

        With `together`, the rule runs on a whole batch at once, with foreach kernels.
        """
        run = tensor_lists.update_together if together else rules.update_all
        lists = (self.parameters, *state)
        if self._by_rows != "update":
            gradients = [as_dense(gradient) for gradient in gradients]
        for batch in self._batches:
            rate, *own = [column[batch[0]] for column in columns]
            numbers = (self._step_size(rate), *own, *settings)
            for i in [i for i in batch if is_rows(gradients[i])]:
                rows = ([each[i] for each in lists], gradients[i].values, gradients[i].indices)
                call(sparse_primitives.update_rows, *rows, numbers, rule=rule, flags=flags)
            if places := [i for i in batch if not is_rows(gradients[i])]:
                *states, grads = [[each[i] for i in places] for each in (*lists, gradients)]
                call(run, states, grads, numbers, rule=rule, flags=flags)
        return (True,) * self.param_length

    def _step_size(self, rate: Tensor) -> Any:
        return rate
