"""`Model`: the loops of training and evaluation."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Annotated, Any

from ms2torch import nn
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hints import Nested
from ms2torch.core.parallel import get_auto_parallel_context
from ms2torch.core.tensor import Tensor
from ms2torch.nn.metrics.averages import Loss
from ms2torch.nn.metrics.by_name import get_metrics
from ms2torch.train.amp import build_train_network
from ms2torch.train.callback.base import CallbackManager, InternalCallbackParam, RunContext
from ms2torch.train.dataset_helper import (
    DatasetHelper,
    SinkSize,
    can_sink,
    connect_network_with_dataset,
)
from ms2torch.train.loss_scale_manager import tell_of_step
from ops_map.generations import means_old
from ops_map.signatures import PositiveInt, within

__all__ = ["ConvertModelUtils", "ConvertNetUtils", "Model"]

_AMP_KEYWORDS = ("loss_scale_manager", "keep_batchnorm_fp32")


def _sinks(dataset_sink_mode: bool | None) -> bool:
    if dataset_sink_mode is None:
        return can_sink() and means_old("sink_mode")
    return argument("Model", "dataset_sink_mode", dataset_sink_mode, bool) and can_sink()


def _listed(callbacks: object) -> list[Any]:
    if callbacks is None:
        return []
    return list(callbacks) if isinstance(callbacks, (list, tuple)) else [callbacks]


def _size_of(dataset: Any) -> int:
    size = dataset.get_dataset_size()
    if size == 0:
        raise located(
            ValueError,
            "Model: the dataset has no rows.\n"
            "Check its files, and that there are rows enough for one batch.",
        )
    return size


class Model:
    def __init__(
        self,
        network: Cell,
        loss_fn: Cell | None = None,
        optimizer: Any = None,
        metrics: object = None,
        eval_network: Cell | None = None,
        eval_indexes: list[int] | None = None,
        amp_level: str = "O0",
        boost_level: str = "O0",
        **kwargs: Any,
    ) -> None:
        self._network, self._loss_fn, self._optimizer = network, loss_fn, optimizer
        self._amp_level, self._boost_level = amp_level, kwargs.pop("acc_level", boost_level)
        if self._boost_level == "O0":
            kwargs.pop("boost_config_dict", None)
        for name in kwargs.keys() - _AMP_KEYWORDS:
            raise located(ValueError, f"Model: further keywords are {_AMP_KEYWORDS}, not {name!r}.")
        self._amp_options = kwargs
        self._loss_scale_manager = kwargs.get("loss_scale_manager")
        if optimizer is None and (amp_level != "O0" or self._loss_scale_manager is not None):
            raise located(ValueError, "Model: mixed precision and loss scaling need an optimizer.")
        self._parallel_mode = get_auto_parallel_context("parallel_mode")
        self._device_number = get_auto_parallel_context("device_num")
        self._train_network = self._build_train_network()
        self._predict_network = network
        self._eval_network: Any = eval_network
        self._build_eval_network(metrics, eval_network, eval_indexes)

    def _build_train_network(self) -> Any:
        network, loss_fn = self._network, self._loss_fn
        if self._optimizer is None:
            return network if loss_fn is None else nn.WithLossCell(network, loss_fn)
        levels = (self._amp_level, self._boost_level)
        return build_train_network(network, self._optimizer, loss_fn, *levels, **self._amp_options)

    def _build_eval_network(
        self, metrics: object, eval_network: Cell | None, eval_indexes: object
    ) -> None:
        self._metric_fns = get_metrics(metrics) or {}
        self._eval_indexes = eval_indexes
        if eval_indexes is not None and (type(eval_indexes) is not list or len(eval_indexes) != 3):
            raise located(ValueError, f"Model: 'eval_indexes' is a list of 3, not {eval_indexes}.")
        if self._metric_fns and eval_network is None:
            if self._loss_fn is None:
                raise located(ValueError, "Model: metrics need a 'loss_fn' or an 'eval_network'.")
            is_half = self._amp_level in ("O2", "O3", "auto")
            self._eval_network = nn.WithEvalCell(self._network, self._loss_fn, is_half)
            self._eval_indexes = [0, 1, 2]

    @property
    def train_network(self) -> Any:
        return self._train_network

    @property
    def eval_network(self) -> Any:
        return self._eval_network

    @property
    def predict_network(self) -> Any:
        return self._predict_network

    def build(
        self,
        train_dataset: object = None,
        valid_dataset: object = None,
        sink_size: int = -1,
        epoch: int = 1,
        sink_mode: bool = True,
        jit_config: object = None,
    ) -> None:
        """Graphs are captured by their first call, so there is nothing to prepare."""

    def infer_train_layout(
        self, train_dataset: object, dataset_sink_mode: bool = True, sink_size: int = -1
    ) -> dict[str, Any]:
        """The program sees every Parameter whole, so there is no slice to describe."""
        return {}

    def infer_predict_layout(
        self, *predict_data: Nested, skip_backend_compile: bool = False
    ) -> dict[str, Any]:
        return {}

    def train(
        self,
        epoch: int,
        train_dataset: object,
        callbacks: object = None,
        dataset_sink_mode: bool | None = None,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        sinks = _sinks(dataset_sink_mode)
        self._train(epoch, train_dataset, callbacks, sinks, sink_size, initial_epoch)

    def fit(
        self,
        epoch: int,
        train_dataset: object,
        valid_dataset: object = None,
        valid_frequency: int | list[int] = 1,
        callbacks: object = None,
        dataset_sink_mode: bool | None = None,
        valid_dataset_sink_mode: bool | None = None,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        due = argument(self, "valid_frequency", valid_frequency, int | list)
        if valid_dataset is not None:
            self._expect_metrics()
        epochs = range(0, epoch + 1, due) if isinstance(due, int) else due
        validation = (valid_dataset, () if valid_dataset is None else epochs)
        sinks = _sinks(dataset_sink_mode)
        self._train(epoch, train_dataset, callbacks, sinks, sink_size, initial_epoch, validation)

    def _train(
        self,
        epoch: int,
        train_dataset: object,
        callbacks: object = None,
        dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
        validation: tuple[Any, Any] = (None, ()),
    ) -> None:
        argument(self, "epoch", epoch, PositiveInt)
        argument(self, "initial_epoch", initial_epoch, Annotated[int, within(0, epoch - 1)])
        argument(self, "sink_size", sink_size, SinkSize)
        size = _size_of(train_dataset)
        params = InternalCallbackParam(
            mode="train",
            network=self._network,
            train_network=self._train_network,
            loss_fn=self._loss_fn,
            optimizer=self._optimizer,
            parallel_mode=self._parallel_mode,
            device_number=self._device_number,
            train_dataset=train_dataset,
            train_dataset_element=None,
            dataset_sink_mode=dataset_sink_mode,
            epoch_num=epoch - initial_epoch,
            batch_num=sink_size if dataset_sink_mode and sink_size > 0 else size,
            cur_step_num=0,
            list_callback=_listed(callbacks),
        )
        run = RunContext(params)
        with (
            CallbackManager(params.list_callback) as listeners,
            self._feeding(train_dataset, dataset_sink_mode, params.batch_num) as helper,
        ):
            listeners.on_train_begin(run)
            for number in range(initial_epoch + 1, epoch + 1):
                params.cur_epoch_num = number
                listeners.on_train_epoch_begin(run)
                self._train_epoch(helper, listeners, run)
                if number in validation[1]:
                    self._validate(validation[0], listeners, params)
                listeners.on_train_epoch_end(run)
                params.pop("metrics", None)
                params.pop("eval_results", None)
                if run.get_stop_requested():
                    break
            listeners.on_train_end(run)

    @contextlib.contextmanager
    def _feeding(self, dataset: object, sinks: bool, size: int = -1) -> Iterator[DatasetHelper]:
        helper = DatasetHelper(dataset, sinks, size)
        try:
            yield helper
        finally:
            helper.release()

    def _train_epoch(self, helper: DatasetHelper, listeners: Any, run: RunContext) -> None:
        params, manager = run.original_args(), self._loss_scale_manager
        step = self._train_network
        if params.dataset_sink_mode:
            step = params.train_network = connect_network_with_dataset(step, helper)
        self._train_network.set_train()
        for row in helper:
            if self._loss_fn is not None and len(row) != 2 and not params.dataset_sink_mode:
                raise located(
                    ValueError,
                    f"Model: with a 'loss_fn' a row is data and label, not {len(row)} columns.\n"
                    "Choose two with dataset.project, or compute the loss in the network.",
                )
            params.cur_step_num += helper.steps_per_call
            params.train_dataset_element = row
            listeners.on_train_step_begin(run)
            # A callback may have evaluated.
            if not self._network.training:
                self._train_network.set_train()
            params.net_outputs = step(*row)
            helper.send_ahead()
            if manager is not None and manager.get_drop_overflow_update():
                tell_of_step(manager, params.net_outputs[1])
            listeners.on_train_step_end(run)
            if run.get_stop_requested():
                break

    def _validate(self, dataset: object, listeners: object, params: InternalCallbackParam) -> None:
        own, loss = InternalCallbackParam(params), Loss()
        has_loss = self._eval_indexes is not None
        self._evaluate(dataset, listeners, own, [loss] if has_loss else [])
        params.metrics = own.metrics
        params.eval_results = own.metrics | ({"eval_loss": loss.eval()} if has_loss else {})

    def _expect_metrics(self) -> None:
        if not self._metric_fns:
            raise located(ValueError, "Model: there is nothing to evaluate.\nGive it 'metrics'.")

    def eval(
        self, valid_dataset: object, callbacks: object = None, dataset_sink_mode: bool | None = None
    ) -> dict[str, Any]:
        """Callbacks see every step, in sink mode too."""
        self._expect_metrics()
        argument(self, "dataset_sink_mode", dataset_sink_mode, bool | None)
        params = InternalCallbackParam(network=self._network, list_callback=_listed(callbacks))
        with CallbackManager(params.list_callback) as listeners:
            self._evaluate(valid_dataset, listeners, params, [])
        return params.metrics

    def _evaluate(self, dataset: object, listeners: Any, params: Any, further: list[Any]) -> None:
        params.update(mode="eval", eval_network=self._eval_network, valid_dataset=dataset)
        params.update(batch_num=_size_of(dataset), cur_step_num=0, dataset_sink_mode=False)
        metrics, run = [*self._metric_fns.values(), *further], RunContext(params)
        for metric in metrics:
            metric.clear()
        self._eval_network.set_train(False)
        listeners.on_eval_begin(run)
        listeners.on_eval_epoch_begin(run)
        with self._feeding(dataset, False) as helper:
            for row in itertools.takewhile(lambda _: not run.get_stop_requested(), helper):
                params.cur_step_num += 1
                params.eval_dataset_element = row
                listeners.on_eval_step_begin(run)
                params.net_outputs = outputs = self._eval_network(*row)
                listeners.on_eval_step_end(run)
                self._update_metrics(outputs, metrics)
        listeners.on_eval_epoch_end(run)
        params.metrics = {name: metric.eval() for name, metric in self._metric_fns.items()}
        listeners.on_eval_end(run)

    def _update_metrics(self, outputs: Any, metrics: list[Any]) -> None:
        outputs = (outputs,) if isinstance(outputs, Tensor) else outputs
        places: Any = self._eval_indexes
        if places is not None and len(outputs) <= max(places):
            raise located(
                ValueError,
                f"Model: 'eval_indexes' is {places}, but the network gave {len(outputs)} results.",
            )
        for metric in metrics:
            if places is None:
                metric.update(*outputs)
            else:
                chosen = places[:1] if isinstance(metric, Loss) else places[1:]
                metric.update(*[outputs[place] for place in chosen])

    def predict(self, *predict_data: Nested, backend: None = None, config: object = None) -> Any:
        if backend is not None:
            raise located(NotImplementedError, f"Model: there is no backend {backend!r}.\nOmit it.")
        return self._predict_network.set_train(False)(*predict_data)


class ConvertModelUtils:
    @staticmethod
    def convert_to_thor_model(
        model: Model,
        network: Cell,
        loss_fn: Cell | None = None,
        optimizer: object = None,
        metrics: object = None,
        amp_level: str = "O0",
        loss_scale_manager: object = None,
        keep_batchnorm_fp32: bool = False,
    ) -> Model:
        """Only the thor optimizer needs another Model, and that optimizer cannot be made."""
        return model


class ConvertNetUtils:
    def convert_to_thor_net(self, net: Cell) -> None:
        raise located(
            NotImplementedError,
            "the THOR optimizer's layers are not supported by ms2torch.\n"
            "Keep the plain layers, with nn.Momentum or nn.Lamb.",
        )
