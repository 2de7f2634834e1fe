"""`map` and `filter`, and where the program's own functions run."""

import copy
import itertools
import logging
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hints import Sizes
from ms2torch.dataset import config, draws
from ms2torch.dataset.callback import DSCallback, Listeners
from ms2torch.dataset.debug import with_hooks
from ms2torch.dataset.engine.pipeline import Dataset, UnionBaseDataset
from ms2torch.dataset.engine.plans import Plan, Run
from ms2torch.dataset.rows import (
    PipelineError,
    Row,
    as_columns,
    as_names,
    failure,
    plain,
    positions,
    replaced,
)
from ms2torch.dataset.transforms.composing import Transform, flattened, is_ours
from ops_map.signatures import PositiveInt

__all__ = ["FilterDataset", "MapDataset", "SyncWaitDataset"]

_SPARE_ROWS = 16


def numbered(plan: Plan) -> Callable[[], Iterator[tuple[Any, int]]]:
    """Each job with a number that no other pass uses, from which its seed is made."""
    passes = itertools.count()
    return lambda: zip(plan.jobs(), itertools.count(next(passes) << 40))


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


class MapDataset(UnionBaseDataset):
    callbacks: Sequence[DSCallback] = ()

    def __init__(
        self,
        input_dataset: Dataset,
        operations: object = None,
        input_columns: str | Sequence[str] | None = None,
        output_columns: str | Sequence[str] | None = None,
        num_parallel_workers: int | None = None,
        python_multiprocessing: bool = False,
        cache: object = None,
        callbacks: object = None,
        max_rowsize: Sizes | None = None,
        offload: bool | None = None,
    ) -> None:
        super().__init__(input_dataset, num_parallel_workers)
        listed = callbacks if isinstance(callbacks, (list, tuple)) else [callbacks]
        self.callbacks = [argument("map", "callbacks", c, DSCallback) for c in listed if c]
        given = list(operations) if isinstance(operations, (list, tuple)) else [operations]
        for operation in given:
            if not callable(operation):
                raise located(TypeError, f"map: the operation {operation!r} cannot be called.")
        self.operations = given
        self.input_columns = as_names("map", "input_columns", input_columns)
        self.output_columns = as_names("map", "output_columns", output_columns)
        self.python_multiprocessing = python_multiprocessing

    def _layout(self) -> tuple[list[int], list[str], list[str]]:
        """The places of the inputs, the names of the results, and all the names afterwards."""
        before = super()._column_names()
        inputs = self.input_columns or before[:1]
        places, outputs = positions("map", inputs, before), self.output_columns or inputs
        after = replaced(before, places, outputs)
        if len(set(after)) != len(after):
            raise PipelineError(f"map: two columns would have one name: {after}.")
        return places, outputs, after

    def _column_names(self) -> list[str]:
        return self._layout()[2]

    def _open(self, run: Run) -> Plan:
        plan, mode = self._mapped(run), _error_mode()
        if mode != config.ErrorSamplesMode.RETURN:
            plan = _without_bad_rows(run, plan, mode == config.ErrorSamplesMode.REPLACE)
        return plan

    def is_sync(self) -> bool:
        return bool(self.callbacks) or super().is_sync()

    def _mapped(self, run: Run) -> Plan:
        operations = flattened(self.operations)
        if config.get_debug_mode():
            operations = with_hooks(operations, config.debug_hooks)
        is_all_ours = all(is_ours(operation) for operation in operations)
        workers = self._worker_count()
        is_isolated = not is_all_ours and self.python_multiprocessing and workers > 1 and run.forks
        plan = super()._open(run)
        if not (is_all_ours or is_isolated):
            plan = run.made(plan)
        chain = _Chain(operations, run, is_all_ours, is_isolated)
        places, outputs, _ = self._layout()
        stops_at_bad_row = _error_mode() == config.ErrorSamplesMode.RETURN

        def make(job: tuple[Any, int]) -> Row:
            values, origin = plan.make(job[0])
            try:
                results = chain.apply([values[place] for place in places], job[1], origin)
            except PipelineError as error:
                if stops_at_bad_row:
                    raise
                return Row([], str(error))
            if len(results) != len(outputs):
                raise PipelineError(
                    f"map: {name_of(operations[-1])} returned {len(results)} columns for "
                    f"{origin}, but {outputs} are expected.\n"
                    "  Return a tuple with one item for each name in output_columns."
                )
            return Row(replaced(values, places, results), origin)

        mapped = plan.then(jobs=numbered(plan), make=make)
        if self.callbacks:
            run.listeners.append(listeners := Listeners(self.callbacks))
            return run.here(mapped.then(make=listeners.round(make)), 1)
        if is_isolated:
            return mapped.then(workers=max(plan.workers, workers), isolated=True)
        if not is_all_ours:
            return run.here(mapped, self.num_parallel_workers or 1)
        is_costly = any(operation.is_costly for operation in operations)
        return mapped.then(workers=max(plan.workers, workers)) if is_costly else mapped


def _error_mode() -> config.ErrorSamplesMode:
    is_debugging = config.get_debug_mode()
    return config.ErrorSamplesMode.RETURN if is_debugging else config.get_error_samples_mode()


def _without_bad_rows(run: Run, plan: Plan, replaces: bool) -> Plan:
    """A bad row has no values. As in MindSpore, copies of early rows come last in their place."""
    made = run.made(plan)

    def jobs() -> Iterator[Row]:
        spares: list[Row] = []
        bad: list[str] = []
        for row in made.jobs():
            if not row.values:
                logging.getLogger("mindspore").warning("A row is left out: %s", row.origin)
                bad.append(row.origin)
                continue
            if replaces and len(spares) < _SPARE_ROWS:
                spares.append(copy.deepcopy(row))
            yield row
        if replaces and bad and not spares:
            raise PipelineError(f"map: no good row can replace the bad ones. {bad[0]}")
        yield from map(copy.deepcopy, itertools.islice(itertools.cycle(spares), len(bad)))

    return made.then(jobs=jobs)


class _Chain:
    """The operations of one `map`, applied in turn."""

    def __init__(self, operations: list[Any], run: Run, is_ours_only: bool, isolated: bool) -> None:
        self._is_ours_only = is_ours_only
        self._globals_seed = run.own_seed() if isolated else None
        self._steps = []
        seed, seen = run.seed(), Counter[str]()
        for operation in operations:
            # The same transform draws alike in two maps, whatever else they hold.
            name = name_of(operation)
            seen[name] += 1
            salt = hash((seed, zlib.crc32(name.encode()), seen[name]))
            if not is_ours(operation):
                salt = run.own_seed()
            is_random = not is_ours(operation) or operation.random
            self._steps.append((operation, salt if is_random else None))

    def apply(self, values: Any, number: int, origin: str) -> list[Any]:
        if self._globals_seed is not None:
            draws.seed_globals(hash((self._globals_seed, number)))
        operation, follows_function = None, False
        try:
            for operation, salt in self._steps:
                if salt is not None:
                    draws.enter_row(hash((salt, number)))
                is_function = not isinstance(operation, Transform)
                if is_function:
                    values = [plain(value) for value in values]
                elif follows_function:
                    values = operation.after_function(values)
                result = operation(*values)
                values = result if isinstance(result, tuple) else (result,)
                follows_function = is_function
            if self._is_ours_only:
                return [np.asarray(value) for value in values]
            return as_columns(tuple(values))
        except Exception as error:
            raise failure(f"map: {name_of(operation)}", origin, error) from error
        finally:
            draws.leave_row()


class FilterDataset(UnionBaseDataset):
    def __init__(
        self,
        input_dataset: Dataset,
        predicate: Callable[..., Any],
        input_columns: str | Sequence[str] | None = None,
        num_parallel_workers: int | None = None,
    ) -> None:
        super().__init__(input_dataset, num_parallel_workers)
        if not callable(predicate):
            raise located(TypeError, f"filter: the predicate {predicate!r} cannot be called.")
        self.predicate = predicate
        self.input_columns = as_names("filter", "input_columns", input_columns)

    def _open(self, run: Run) -> Plan:
        plan, names = run.made(super()._open(run)), self._column_names()
        places = positions("filter", self.input_columns or names, names)

        def is_kept(row: Row) -> bool:
            try:
                return bool(self.predicate(*[plain(row.values[place]) for place in places]))
            except Exception as error:
                raise failure(f"filter: {name_of(self.predicate)}", row.origin, error) from error

        return plan.then(jobs=lambda: filter(is_kept, plan.jobs()))

    def _row_count(self) -> int:
        return self._count_jobs()


class SyncWaitDataset(UnionBaseDataset):
    """No row is made before it is asked for, so there is nothing to hold back."""

    def __init__(
        self,
        input_dataset: Dataset,
        condition_name: str,
        num_batch: int,
        callback: Callable[[Any], object] | None = None,
    ) -> None:
        super().__init__(input_dataset)
        self.condition_name = argument("sync_wait", "condition_name", condition_name, str)
        argument("sync_wait", "num_batch", num_batch, PositiveInt)
        if condition_name in input_dataset.get_sync_notifiers():
            raise located(RuntimeError, f"sync_wait: the condition '{condition_name}' is in use.")
        self.callback = callback

    def _release(self, pass_rows: int | None = None, data: object = None) -> None:
        if self.callback is not None:
            self.callback(data)

    def get_sync_notifiers(self) -> dict[str, Callable[..., None]]:
        return super().get_sync_notifiers() | {self.condition_name: self._release}

    def is_sync(self) -> bool:
        return True
