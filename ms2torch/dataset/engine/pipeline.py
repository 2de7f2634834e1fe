"""`Dataset`: the operations that build a pipeline, and the questions that it answers."""

import builtins
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NoReturn

import numpy as np

import ms2torch.dataset as steps
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located, unsupported
from ms2torch.dataset import config
from ms2torch.dataset.engine.iterators import DictIterator, TupleIterator
from ms2torch.dataset.engine.plans import Plan, Run
from ms2torch.dataset.remembering import Remembered
from ms2torch.dataset.rows import PipelineError, Row, as_names
from ms2torch.mindrecord.converters import save_rows
from ops_map.generations import means_old
from ops_map.signatures import PositiveInt

__all__ = [
    "AudioBaseDataset",
    "Dataset",
    "TextBaseDataset",
    "UnionBaseDataset",
    "VisionBaseDataset",
]

#: The arguments that 1.x also takes by position, after the ones that every release does.
_OLD_MAP = ("column_order", "num_parallel_workers", "python_multiprocessing", "cache", "callbacks")
_OLD_BATCH = (
    "per_batch_map",
    "input_columns",
    "output_columns",
    "column_order",
    "pad_info",
    "python_multiprocessing",
    "max_rowsize",
)
_SPLIT_BUFFER = 10000


def _positive_or_endless(name: str, value: int) -> int:
    if value <= 0 and value != -1:
        raise ValueError(f"'{name}' must be positive, or -1 for no limit, but is {value}.")
    return value


Limit = Annotated[int, _positive_or_endless]


def _by_name(owner: str, names: Sequence[str], given: Sequence[Any]) -> dict[str, Any]:
    if len(given) > len(names):
        raise located(TypeError, f"{owner}: too many positional arguments; pass them by name.")
    return dict(builtins.zip(names, given, strict=False))


def _refused(reason: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **keywords: object) -> NoReturn:
        raise located(NotImplementedError, reason)

    return refuse


class Dataset(Remembered):
    """A step of a pipeline. Nothing is read until an iterator asks for a row."""

    children: Sequence["Dataset"] = ()
    num_parallel_workers: int | None = None
    #: The number of rows, once it had to be counted.
    dataset_size: int | None = None
    _input_indexs: Any = ()
    _sent: TupleIterator | None = None
    _first: Row | None = None
    _init_step = 0

    def __init__(
        self, children: Any = None, num_parallel_workers: int | None = None, cache: object = None
    ) -> None:
        self.children = [children] if isinstance(children, Dataset) else list(children or ())
        for child in self.children:
            argument(self, "datasets", child, Dataset)
        if num_parallel_workers is not None:
            argument(self, "num_parallel_workers", num_parallel_workers, PositiveInt)
        self.num_parallel_workers = num_parallel_workers

    # What each kind of step defines.

    def _open(self, run: Run) -> Plan:
        return self.children[0]._open(run)

    def _column_names(self) -> list[str]:
        return self.children[0]._column_names()

    def _row_count(self) -> int:
        return self.children[0].get_dataset_size()

    def _worker_count(self) -> int:
        return self.num_parallel_workers or config.get_num_parallel_workers()

    def _count_jobs(self) -> int:
        run = Run()
        try:
            self.dataset_size = sum(1 for _ in self._open(run).jobs())
        finally:
            run.close()
        return self.dataset_size

    # Operations.

    def map(
        self,
        operations: Any,
        input_columns: str | Sequence[str] | None = None,
        output_columns: str | Sequence[str] | None = None,
        *positional: Any,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> "Dataset":
        """The fourth argument is `num_parallel_workers`, or as in 1.x a list: `column_order`."""
        is_new = len(positional) == 1 and isinstance(positional[0], int)
        named: dict[str, Any] = {"num_parallel_workers": num_parallel_workers}
        named |= _by_name("map", _OLD_MAP[1:] if is_new else _OLD_MAP, positional)
        order = (named | kwargs).get("column_order")
        options = {key: value for key, value in (named | kwargs).items() if key != "column_order"}
        mapped = steps.MapDataset(self, operations, input_columns, output_columns, **options)
        return mapped.project(order) if order else mapped

    def batch(
        self,
        batch_size: int | Callable[[Any], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        *positional: Any,
        **kwargs: Any,
    ) -> "Dataset":
        options = _by_name("batch", _OLD_BATCH, positional) | kwargs
        order = options.pop("column_order", None)
        batched = steps.BatchDataset(
            self, batch_size, drop_remainder, num_parallel_workers, **options
        )
        return batched.project(order) if order else batched

    def padded_batch(
        self,
        batch_size: int | Callable[[Any], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: dict[str, Any] | None = None,
    ) -> "Dataset":
        return steps.PaddedBatchDataset(
            self, batch_size, drop_remainder, num_parallel_workers, pad_info
        )

    def bucket_batch_by_length(
        self,
        column_names: list[str],
        bucket_boundaries: list[int],
        bucket_batch_sizes: list[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: dict[str, Any] | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> "Dataset":
        return steps.BucketBatchByLengthDataset(
            self,
            column_names,
            bucket_boundaries,
            bucket_batch_sizes,
            element_length_function,
            pad_info,
            pad_to_bucket_boundary,
            drop_remainder,
        )

    def filter(
        self,
        predicate: Callable[..., Any],
        input_columns: str | Sequence[str] | None = None,
        num_parallel_workers: int | None = None,
    ) -> "Dataset":
        return steps.FilterDataset(self, predicate, input_columns, num_parallel_workers)

    def flat_map(self, func: Callable[..., "Dataset"]) -> "Dataset":
        rows = self.create_tuple_iterator(num_epochs=1, output_numpy=True)
        parts = [func(row) if means_old("flat_map_row") else func(*row) for row in rows]
        if not parts:
            raise located(ValueError, "flat_map: the dataset has no rows.")
        return steps.ConcatDataset(parts)

    def shuffle(self, buffer_size: int) -> "Dataset":
        return steps.ShuffleDataset(self, buffer_size)

    def repeat(self, count: int | None = None) -> "Dataset":
        return steps.RepeatDataset(self, count)

    def skip(self, count: int) -> "Dataset":
        return steps.SkipDataset(self, count)

    def take(self, count: int = -1) -> "Dataset":
        return steps.TakeDataset(self, count)

    def zip(self, datasets: object) -> "Dataset":
        others = datasets if isinstance(datasets, (tuple, list)) else [datasets]
        return steps.ZipDataset([self, *others])

    def concat(self, datasets: object) -> "Dataset":
        others = datasets if isinstance(datasets, (tuple, list)) else [datasets]
        return steps.ConcatDataset([self, *others])

    __add__ = concat

    def rename(
        self, input_columns: str | Sequence[str], output_columns: str | Sequence[str]
    ) -> "Dataset":
        return steps.RenameDataset(self, input_columns, output_columns)

    def project(self, columns: Any) -> "Dataset":
        return steps.ProjectDataset(self, columns)

    def apply(self, apply_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        return argument("apply", "the result of apply_func", apply_func(self), Dataset)

    def split(self, sizes: list[Any], randomize: bool = True) -> tuple["Dataset", ...]:
        """The parts share no row, even if this dataset is shuffled."""
        counts = self._split_sizes(sizes)
        whole = steps.FixedOrderDataset(self.shuffle(_SPLIT_BUFFER) if randomize else self)
        parts = [whole.skip(sum(counts[:i])).take(count) for i, count in enumerate(counts)]
        return tuple(part.shuffle(_SPLIT_BUFFER) if self.is_shuffled() else part for part in parts)

    def _split_sizes(self, sizes: list[Any]) -> list[int]:
        argument("split", "sizes", sizes, list | tuple)
        if self.is_sharded():
            raise located(RuntimeError, "split: the dataset is sharded.\nSplit first, then shard.")
        total = self.get_dataset_size()
        counts = list(sizes)
        if not all(isinstance(size, int) for size in sizes):
            if abs(sum(sizes) - 1) > 1e-5 or not all(0 < size <= 1 for size in sizes):
                raise located(ValueError, f"split: the fractions {sizes} must add up to 1.")
            counts = [round(size * total) for size in sizes]
            spare = total - sum(counts)
            counts[next((i for i, count in enumerate(counts) if count + spare > 0), 0)] += spare
        if sum(counts) != total or min(counts) <= 0:
            raise located(
                RuntimeError,
                f"split: {sizes} gives parts of {counts} rows, and the dataset has {total}.\n"
                "Each part needs a row, and together they must hold every row.",
            )
        return counts

    def sync_wait(
        self,
        condition_name: str,
        num_batch: int = 1,
        callback: Callable[[Any], object] | None = None,
    ) -> "Dataset":
        return steps.SyncWaitDataset(self, condition_name, num_batch, callback)

    def sync_update(
        self, condition_name: str, num_batch: int | None = None, data: object = None
    ) -> None:
        notifiers = self.get_sync_notifiers()
        if num_batch is not None and (not isinstance(num_batch, int) or num_batch <= 0):
            raise located(RuntimeError, f"sync_update: 'num_batch' cannot be {num_batch!r}.")
        if argument("sync_update", "condition_name", condition_name, str) not in notifiers:
            raise located(RuntimeError, f"sync_update: no sync_wait has '{condition_name}'.")
        notifiers[condition_name](num_batch, data)

    def get_sync_notifiers(self) -> dict[str, Callable[..., None]]:
        return {k: v for child in self.children for k, v in child.get_sync_notifiers().items()}

    def is_sync(self) -> bool:
        """Whether the program acts between rows, so that none may be made ahead of time."""
        return any(child.is_sync() for child in self.children)

    def disable_sync(self) -> None:
        """`sync_wait` never blocks, so there is nothing to release."""

    # Storing and sending.

    def save(self, file_name: str, num_files: int = 1, file_type: str = "mindrecord") -> None:
        if file_type != "mindrecord":
            raise located(
                ValueError, f"save: the only file_type is 'mindrecord', not {file_type!r}."
            )
        save_rows(self.create_dict_iterator(1, output_numpy=True), file_name, num_files)

    def to_json(self, filename: str = "") -> dict[str, Any]:
        return steps.serialize(self, filename)

    def _next_to_send(self) -> list[Any]:
        """After the last row comes the first."""
        self._sent = self._sent or self.create_tuple_iterator()
        return next(self._sent, None) or next(self._sent)

    def send(
        self, tensor: object = None, dst: int | list[int] = 0, group: str | None = None
    ) -> None:
        """Send `tensor`, or else the next row."""
        from ms2torch.mint import distributed

        given = tensor if isinstance(tensor, (list, tuple)) else [tensor]
        row = self._next_to_send() if tensor is None else list(given)
        for rank in [dst] if isinstance(dst, int) else dst:
            if rank != distributed.get_rank():
                distributed.send_object_list([row], rank, group)

    def recv(self, src: int | list[int] = 0, group: str | None = None) -> Any:
        """From this rank itself, its own next row. A list of one item is given as that item."""
        from ms2torch.mint import distributed

        rows = []
        for rank in [src] if isinstance(src, int) else src:
            received: list[Any] = [None]
            if rank == distributed.get_rank():
                received = [self._next_to_send()]
            else:
                distributed.recv_object_list(received, rank, group)
            rows.append(received[0][0] if len(received[0]) == 1 else received[0])
        return rows[0] if len(rows) == 1 else rows

    def device_que(
        self,
        send_epoch_end: bool = True,
        create_data_info_queue: bool = False,
        queue_name: str = "",
    ) -> NoReturn:
        raise located(
            NotImplementedError,
            "device_que fills a queue that only MindSpore's compiled graphs can read.\n"
            "Use Model.train, DatasetHelper or mindspore.data_sink.",
        )

    create_ir_tree = parse = parse_tree = pre_parse = post_parse = pre_process = _refused(
        "There is no tree of MindSpore's C++ nodes to build.\nUse to_json to describe a pipeline."
    )

    # Reading.

    def create_tuple_iterator(
        self,
        columns: str | Sequence[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> TupleIterator:
        argument("create_tuple_iterator", "num_epochs", num_epochs, Limit)
        names = as_names("create_tuple_iterator", "columns", columns)
        return TupleIterator(self.project(names) if names else self, num_epochs, output_numpy)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        argument("create_dict_iterator", "num_epochs", num_epochs, Limit)
        return DictIterator(self, num_epochs, output_numpy)

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator(num_epochs=1)

    # Questions.

    def get_dataset_size(self) -> int:
        return self._row_count() if self.dataset_size is None else self.dataset_size

    def __len__(self) -> int:
        return self.get_dataset_size()

    def __bool__(self) -> bool:
        """`if dataset:` must not count the rows, which may never end."""
        return True

    def get_col_names(self) -> list[str]:
        return list(self._column_names())

    def _first_values(self) -> list[Any]:
        if self._first is None:
            run = Run(parallel=False)
            self._first = next(run.rows(self._open(run))(), None)
        if self._first is None:
            raise PipelineError(
                "the dataset has no rows, so its shapes and types are unknown.\n"
                "  With drop_remainder, check that there are rows enough for one batch."
            )
        return self._first.values

    def output_shapes(self, estimate: bool = False) -> list[list[Any]]:
        """The first row's shapes. With `estimate`, a size that varies in the first rows is None."""
        shapes: list[list[Any]] = [list(np.shape(value)) for value in self._first_values()]
        if estimate:
            for row in self.take(5).create_tuple_iterator(num_epochs=1, output_numpy=True):
                for shape, value in builtins.zip(shapes, row, strict=True):
                    pairs = builtins.zip(shape, np.shape(value), strict=True)
                    shape[:] = [old if old == new else None for old, new in pairs]
        return shapes

    def output_types(self) -> list[np.dtype]:
        dtypes = [np.asarray(value).dtype for value in self._first_values()]
        return [np.dtype(dtype.kind) if dtype.kind in "US" else dtype for dtype in dtypes]

    def get_batch_size(self) -> int:
        return self.children[0].get_batch_size() if self.children else 1

    def get_repeat_count(self) -> int:
        return self.children[0].get_repeat_count() if self.children else 1

    def num_classes(self) -> int | None:
        return self.children[0].num_classes() if self.children else None

    def get_class_indexing(self) -> dict[str, Any]:
        return self.children[0].get_class_indexing() if self.children else {}

    def is_shuffled(self) -> bool:
        return any(child.is_shuffled() for child in self.children)

    def is_sharded(self) -> bool:
        return any(child.is_sharded() for child in self.children)

    @property
    def input_indexs(self) -> Any:
        inherited = (child.input_indexs for child in self.children)
        return next((found for found in (self._input_indexs, *inherited) if found != ()), ())

    @input_indexs.setter
    def input_indexs(self, value: Any) -> None:
        self._input_indexs = value

    def reset(self) -> None:
        """As in MindSpore, there is nothing to do: the position belongs to the iterator."""

    def set_init_step(self, init_step: int) -> None:
        self._init_step = init_step

    def get_init_step(self) -> int:
        inherited = self.children[0].get_init_step() if len(self.children) == 1 else 0
        return self._init_step or inherited

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        raise unsupported(AttributeError, type(self).__name__, name, dir(self))


class VisionBaseDataset(Dataset):
    """A dataset of images."""


class AudioBaseDataset(Dataset):
    """A dataset of recordings."""


class TextBaseDataset(Dataset):
    """A dataset of text."""

    def build_vocab(
        self,
        columns: str | list[str] | None,
        freq_range: tuple[int | None, int | None] | None,
        top_k: int | None,
        special_tokens: list[str] | None,
        special_first: bool,
    ) -> Any:
        chosen = freq_range, top_k, special_tokens, special_first
        return steps.text.Vocab.from_dataset(self, columns, *chosen)

    def build_sentencepiece_vocab(
        self,
        columns: list[str],
        vocab_size: int,
        character_coverage: float,
        model_type: Any,
        params: dict[str, str],
    ) -> Any:
        chosen = vocab_size, character_coverage, model_type, params
        return steps.text.SentencePieceVocab.from_dataset(self, columns, *chosen)


class UnionBaseDataset(VisionBaseDataset, TextBaseDataset, AudioBaseDataset):
    """A dataset of anything."""
