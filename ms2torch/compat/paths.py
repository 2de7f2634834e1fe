"""MindSpore's module paths, from 1.3 to 2.10, each with the modules of ours that hold its names.

A path or a name needs a row only if it is served under no other: `lookup.py` finds the rest.
Where a real file has the path, the file wins and the row only adds names. A source written as
`module:name` gives that one name, and `module:name as other` gives it under another.
"""

#: Our real packages that are also MindSpore's.
PUBLIC_PACKAGES = (
    "communication",
    "dataset",
    "experimental",
    "mindrecord",
    "mint",
    "nn",
    "numpy",
    "ops",
    "train",
)
#: With those that `from mindspore import *` leaves out.
REAL_PACKAGES = (*PUBLIC_PACKAGES, "parallel", "scipy")
_PRIMITIVES = (
    "ops.generated",
    "ops.operations.custom",
    "ops.operations.replay",
    "ops.operations.sampled_replay",
    "ops.operations.tensor_arrays",
    "ops.operations.float_status",
    "ops.operations.structural",
    "ops.operations.fused",
    "core.primitive",
)
_GENERATED = (
    "mint.primitives.generated",
    "mint.primitives.instances",
    "ops.generated",
    "ops.operations.fused",
)
_TRANSFORMS = (
    "autodiff",
    "ops.functional",
    "ops.composite.mapping",
    "ops.composite.multitype_ops:hyper_add",
)
_COLUMN_TRANSFORMS = ("dataset.transforms.columns", "dataset.transforms.composing")
_METRIC_FILES = (
    "_evaluation accuracy bleu_score confusion_matrix cosine_similarity dice error fbeta "
    "hausdorff_distance loss mean_surface_distance metric occlusion_sensitivity perplexity "
    "precision recall roc root_mean_square_surface_distance topk"
)
_DISTRIBUTIONS = ("nn.probability.distribution.base", "nn.probability.distribution.families")
_DISTRIBUTION_FILES = (
    "bernoulli beta categorical cauchy distribution exponential gamma geometric gumbel half_normal "
    "laplace log_normal logistic normal poisson student_t transformed_distribution uniform"
)
_CALLBACKS = (
    "train.callback.base",
    "train.callback.checkpoint",
    "train.callback.monitors",
    "train.callback.flops",
    "train.callback.resuming",
    "train.callback.checkpoint:CheckpointManager",
    "train.callback.early_stop_and_lr",
    "train.summary:SummaryCollector",
    "train.callback.base:CallbackManager",
    "train.callback.base:CallbackManager as _CallbackManager",
    "train.callback.base:InternalCallbackParam",
    "train.callback.base:InternalCallbackParam as _InternalCallbackParam",
    "compat.internals:set_cur_net",
    "compat.internals:set_cur_net as _set_cur_net",
    "train.callback.base:_handle_loss",
    "train.callback.checkpoint:is_valid_prefix as _check_file_name_prefix",
    "train.callback.checkpoint:unused_prefix as _chg_ckpt_file_name_if_same_exist",
)
_CALLBACK_FILES = "_callback _checkpoint _loss_monitor _lr_scheduler_callback _time_monitor"
_PARALLEL_READERS = (
    "device_num enable_parallel_optimizer full_batch global_rank gradients_mean parallel_mode "
    "parameter_broadcast pipeline_stages"
)
_AMP = ("train.amp", "train.loss_scale_manager")
_KINDS_OF_TYPE = "BFloat Bool Complex Float Int List Number String TensorType Tuple Type UInt"
_VISION = {
    "": "",
    ".transforms": "",
    ".utils": "",
    ".c_transforms": ".c_transforms",
    ".py_transforms": ".py_transforms",
}


def _some(source: str, names: str) -> tuple[str, ...]:
    return tuple(f"{source}:{name}" for name in names.split())


def _each(parent: str, children: str, *sources: str) -> dict[str, tuple[str, ...]]:
    return {f"{parent}.{child}": sources for child in children.split()}


MODULES: dict[str, tuple[str, ...]] = {
    "_c_expression": (
        *_some("compat.internals", "Tensor TensorPy MSContext pyboost_empty"),
        *_some("compat.internals", "_framework_profiler_step_start _framework_profiler_step_end"),
        "core.gradients.parameter_info:ParamInfo",
        "core.placeholders:Placeholder as MetaTensor",
    ),
    "_c_expression.amp": ("core.autocast",),
    "_c_expression.security": ("compat.internals:enable_security",),
    "_c_expression.typing": (
        "compat.type_ids",
        *_some("core.dtype", _KINDS_OF_TYPE),
    ),
    "common._stub_tensor": ("compat.internals:_convert_stub", "core.tensor:Tensor as StubTensor"),
    "ops.auto_generate": (*_GENERATED, *_TRANSFORMS),
    **_each("ops.auto_generate", "gen_ops_prim pyboost_inner_prim", *_GENERATED),
    "ops.auto_generate.gen_ops_def": ("mint.primitives.instances", *_TRANSFORMS),
    **_each("ops.operations", "manually_defined manually_defined.ops_def", *_GENERATED),
    "_checkparam": ("compat.validation",),
    "_extends": ("capture:lazy_inline as cell_attr_register",),
    "_extends.parse": (),
    "_extends.parse.compile_config": (),
    "ops._primitive_cache": ("compat.internals:_get_cache_prim",),
    "_extends.parse.standard_method": ("compat.internals:ms_len",),
    "context": (
        "core.context",
        "core.parallel",
        *_some("core.context", "DEBUG RELEASE get_jit_config"),
    ),
    "dtype": ("core.dtype_names",),
    "common": ("compat.namespace",),
    "common.api": (
        "ops.composite.mapping:jit_class",
        "ops.composite.mapping:ms_class",
        "capture",
        "autodiff:_no_grad",
        "compat.internals:_function_forbid_reuse",
        "compat.internals:_executor",
        "compat.internals:_cell_graph_executor",
        "compat.internals:_pynative_executor",
    ),
    "common._decorator": ("compat.internals:deprecated",),
    "common.dtype": (
        "core.dtype_names",
        "nn.layer.fake_quant:QuantDtype",
        "compat.internals:type_size_in_bytes",
    ),
    "common.initializer": ("core.random.initializers", "core.tensor:Tensor"),
    "common.jit_config": ("core.context:JitConfig",),
    "common.parameter": (
        "core.parameter",
        "core.tensor",
        "core.cells.state_dict:Buffer as _Buffer",
    ),
    "common.seed": ("core.random.seeding", "compat.internals:_get_graph_seed"),
    "common.tensor": ("core.tensor", "core.sparse"),
    "common.sparse_tensor": ("core.sparse", "core.sparse:RowTensor as RowTensorInner"),
    "common.hook_handle": ("core.hooks",),
    "common.recompute": ("autodiff:recompute",),
    "common.generator": ("core.random.generators",),
    "log": ("compat.logs", "compat.logs:_get_logger", "compat.logs:_LogActionOnce"),
    "scipy": (),
    "scipy.linalg": (),
    "scipy.optimize": (),
    "nn.utils": ("compat.internals:no_init_parameters",),
    "multiprocessing": ("compat.processes",),
    "version": ("compat.internals:__version__",),
    **dict.fromkeys(("runtime", "hal"), ("core.hardware.runtime",)),
    **{
        f"device_context{target}{part}": ("core.hardware.runtime",)
        for target in ("", ".cpu", ".gpu", ".ascend")
        for part in ("", ".op_tuning", ".op_precision")
    },
    **_each(
        "mint",
        "nn nn.layer",
        "mint.nn.functional:cross_entropy",
        "mint.nn.functional:nll_loss as nllloss",
        "mint.nn.layer.activation",
        "mint.nn.layer.basic",
        "mint.nn.layer.loss",
        "mint.nn.layer.padding",
        "mint.nn.layer.pooling",
        "mint.nn.layer.upsampling",
        "mint.nn.layer.weighted",
        "core.cell:Cell",
    ),
    **_each("mint", "functional nn.functional", "mint.nn.functional"),
    **_each("mint", "distributed distributed.distributed", "mint.distributed"),
    "mint.nn.layer._functions": ("mint.nn.layer.weighted:_SyncBatchNorm",),
    "mint.linalg": (),
    "mint.special": (
        *(f"mint:{name}" for name in ("erfc", "exp2", "expm1", "log1p", "round", "sinc")),
        "mint.nn.functional:log_softmax",
    ),
    "mint.optim": _some("experimental.optim.optimizer", "Adam AdamW FusedAdamW SGD"),
    **_each("experimental", "optim optim.optimizer", "experimental.optim.optimizer"),
    "experimental.optim.lr_scheduler": (),
    "dataset.text.utils": ("dataset.text",),
    "dataset.text.transforms": (
        "dataset.text",
        "dataset.text.operations:DE_C_INTER_NORMALIZE_FORM",
        "dataset.transforms.composing:TensorOperation",
    ),
    "train.serialization": (
        "train.serialization.loading",
        "train.serialization.saving",
        "train.serialization.tools",
        "train.serialization.exporting",
        "train.serialization.strategies",
        "train.serialization.resharding",
        "train.serialization.loading:_update_param",
        "train.serialization.loading:_load_dismatch_prefix_params",
        "train.serialization.tools:_check_checkpoint_param",
        "train.serialization.tools:_save_graph",
        "train.serialization.tools:_exec_save",
        "train.serialization.tools:_parse_ckpt_proto",
        "train.serialization.tools:_get_merged_param_data",
        "train.serialization.values:tensor_to_ms_type",
        "train.serialization.values:tensor_to_np_type",
        "formats.ckpt_messages:Checkpoint",
        "compat.validation:Validator",
        "core.parameter:Parameter",
        "core.tensor:Tensor",
        "core:context",
    ),
    "train.checkpoint_pb2": ("formats.ckpt_messages",),
    "train.node_strategy_pb2": ("formats.sharded.messages",),
    "train._utils": (
        "train.serialization.tools:_make_directory",
        *_some(
            "train.serialization.strategies", "get_parameter_redundancy remove_param_redundancy"
        ),
    ),
    **_each(
        "parallel",
        "checkpoint_transform transform_safetensors",
        "train.serialization.strategies",
        "train.serialization.resharding",
    ),
    "parallel.shard": (
        "core.parallel:shard",
        *_some("core.layouts", "Layout _DistributedTensorInfo"),
    ),
    **_each("mindrecord", "filereader filewriter", "mindrecord"),
    **dict.fromkeys(("dataset", "dataset.callback"), ("train.callback.dataset_sync",)),
    **_each("dataset.audio", "transforms utils", "dataset.audio"),
    "dataset.transforms.py_transforms_util": ("dataset.transforms.composing:Implementation",),
    "dataset.core.datatypes": (
        "dataset.rows:numpy_type as mstype_to_detype",
        "dataset.rows:numpy_type as nptype_to_detype",
    ),
    "_c_dataengine": ("dataset.text.operations",),
    "dataset.config": (),
    "dataset.context": ("core.context",),
    **_each("dataset", "core engine", "dataset"),
    **_each("dataset.core", "config", "dataset.config"),
    **_each("dataset.engine", "config", "dataset.config"),
    **_each("dataset.engine", "datasets datasets_user_defined datasets_vision samplers", "dataset"),
    "dataset.engine.iterators": (),
    "dataset.transforms": _COLUMN_TRANSFORMS,
    **_each("dataset.transforms", "c_transforms transforms", *_COLUMN_TRANSFORMS),
    "dataset.transforms.py_transforms": (),
    "dataset.vision.py_transforms_util": (),
    **{
        f"{vision}{child}": (f"dataset.vision{source}",)
        for vision in ("dataset.vision", "dataset.transforms.vision")
        for child, source in _VISION.items()
    },
    "dataset.vision.transforms": ("dataset.vision", "dataset.transforms.composing"),
    **_each("train", "callback", *_CALLBACKS),
    **_each("train.callback", _CALLBACK_FILES, *_CALLBACKS),
    "train.model": ("core.parallel:ParallelMode",),
    "train.train_thor": ("train.model:ConvertModelUtils",),
    "train.dataset_helper": (),
    "train.summary": (),
    "train.summary_pb2": (),
    "train.summary.summary_record": ("train.summary",),
    "profiler": (
        "train.profiler",
        *_some(
            "train.profiler", "_ExperimentalConfig analyse Profile Schedule Mstx ProfilerAction"
        ),
    ),
    **_each("profiler", "profiler profiling", "train.profiler"),
    "parallel": ("core.parallel",),
    "parallel._cell_wrapper": ("compat.internals:destroy_allgather_cell",),
    "parallel._ps_context": ("compat.internals:never as _is_role_pserver",),
    "train.train_thor.dataset_helper": ("train.dataset_helper",),
    "dataset.ds": ("dataset",),
    "dataset.core.validator_helpers": ("compat.internals:INT32_MAX",),
    "ops.P": _PRIMITIVES,
    "parallel._auto_parallel_context": ("core.parallel:auto_parallel_context",),
    "parallel._utils": (
        *(f"core.parallel:_get_{name}" for name in _PARALLEL_READERS.split()),
        "compat.internals:never as _is_sharding_propagation",
        "core.parallel:_is_in_auto_parallel_mode",
    ),
    "parallel._cost_model_context": (
        "core.parallel:set_algo_parameters as set_cost_model_context",
        "core.parallel:set_algo_parameters as _set_multi_subgraphs",
        "core.parallel:_set_rp_matmul_mem_coef",
    ),
    "nn.wrap.grad_reducer": (),
    "communication._comm_helper": (
        "communication",
        *_some("communication.groups", "_is_initialized _get_group_map _remove_group_info"),
    ),
    **_each("ops", "communication function.comm_func", "mint.switchable_collectives"),
    "communication.management": ("communication",),
    **_each("nn", "cell layer loss optim wrap learning_rate_schedule", "nn"),
    **_each(
        "nn.layer",
        "basic channel_shuffle combined container conv dense embedding image lstm math "
        "normalization padding pooling rnn_cells rnns timedistributed transformer",
        "nn",
    ),
    "nn.layer.activation": ("nn", "nn.layer.activation:_BY_NAME as _activation"),
    "nn.layer.quant": (
        "nn.layer.fake_quant",
        "nn.layer.fake_quant:quant_config_default",
    ),
    "compression": (),
    "compression.common": ("nn.layer.fake_quant:QuantDtype",),
    **_each("compression.common", "constant", "nn.layer.fake_quant:QuantDtype"),
    "compression.quant": ("nn.layer.fake_quant:create_quant_config",),
    "compression.quant.qat": ("nn.layer.fake_quant:create_quant_config",),
    "nn.probability": (),
    "nn.probability.bijector": (),
    **_each("nn.probability", "distribution", *_DISTRIBUTIONS),
    **_each("nn.probability.distribution", _DISTRIBUTION_FILES, *_DISTRIBUTIONS),
    **_each("nn.probability.distribution", "_utils _utils.utils", "nn.probability.parameters"),
    "nn.probability.bnn_layers": (),
    **_each("nn.probability", "dpn dpn.vae infer infer.variational", "nn.probability.variational"),
    "nn.grad": (),
    **_each(
        "nn", "reinforcement reinforcement._tensors_queue reinforcement._batch_read_write", "nn"
    ),
    "nn.layer.thor_layer": ("nn",),
    "nn.transformer": ("parallel._transformer",),
    "nn.sparse": ("nn",),
    "nn.metrics": (),
    "train.metrics": ("nn.metrics",),
    **_each("nn.metrics", _METRIC_FILES, "nn.metrics"),
    **_each("train.metrics", _METRIC_FILES, "nn.metrics"),
    **_each("nn.loss", "loss", "nn"),
    "numpy.array_creations": ("numpy", "numpy:copy", "numpy:copy as copy_"),
    "numpy.array_ops": ("numpy",),
    "numpy.dtypes": ("numpy.number_types", "numpy.number_types:dtype_map"),
    "numpy.logic_ops": ("numpy",),
    "numpy.math_ops": ("numpy", "numpy:sum as sum_", "numpy:divmod as divmod_"),
    "nn.dynamic_lr": (),
    **_each(
        "nn.optim",
        "ada_grad adadelta adafactor adam adamax asgd ftrl lamb lars lazyadam momentum "
        "proximal_ada_grad rmsprop rprop sgd",
        "nn",
    ),
    "nn.optim.optimizer": ("nn", "nn.optim.optimizer:scale_gradient as _grad_scale"),
    "nn.wrap.cell_wrapper": (
        "nn",
        "nn.wrap.cell_wrapper:VirtualDatasetCellTriple as _VirtualDatasetCell",
    ),
    "nn.wrap.loss_scale": (
        "nn",
        "nn.wrap.loss_scale:unscale_gradient as _grad_scale",
        "nn.wrap.loss_scale:unscale_gradient as grad_scale",
        "nn.wrap.loss_scale:gradient_overflow as _grad_overflow",
    ),
    "amp": (*_AMP, *_some("train.loss_scale_manager", "_grad_scale_map _grad_unscale_map")),
    "train.loss_scale_manager": _AMP,
    "train.amp": (
        *_AMP,
        "train.amp:_keep_listed as _auto_black_list",
        "train.amp:_set_amp_decorator",
        "train.amp:AMP_BLACK_LIST",
        "train.amp:AMP_WHITE_LIST",
    ),
    "boost": ("nn.wrap.cell_wrapper:GradientAccumulation",),
    "boost.grad_accumulation": (
        "nn.wrap.cell_wrapper:GradientAccumulation",
        "nn.wrap.cell_wrapper:gradient_accumulation_op",
        "nn.wrap.cell_wrapper:gradient_clear_op",
    ),
    "ops.primitive": (
        "core.primitive",
        "ops.composite.mapping:constexpr",
        "ops.composite.mapping:_primexpr",
    ),
    "ops.operations": (*_PRIMITIVES, "ops.operations.structural:PassThrough as identity"),
    "ops.vm_impl_registry": ("core.user_primitives",),
    **_each("ops", "_grad _grad_experimental", "core.user_primitives"),
    **_each("ops._grad", "grad_base", "core.user_primitives"),
    **_each("ops._grad_experimental", "grad_base", "core.user_primitives"),
    **_each(
        "ops.operations",
        "_csr_ops _rl_inner_ops _tensor_array "
        "_embedding_cache_ops _grad_ops _quant_ops _sequence_ops _thor_ops array_ops comm_ops "
        "control_ops custom_ops debug_ops image_ops inner_ops math_ops nn_ops other_ops "
        "linalg_ops quantum_ops random_ops sparse_ops spectral_ops sponge_ops",
        *_PRIMITIVES,
    ),
    "ops.operations._inner_ops": (*_PRIMITIVES, "ops.generated:InnerRange as Range"),
    **_each("ops", "functional function composite", *_TRANSFORMS),
    **_each("ops.composite", "array_ops base clip_ops math_ops random_ops", *_TRANSFORMS),
    **_each(
        "ops.function",
        "array_func clip_func math_func random_func sparse_func",
        *_TRANSFORMS,
    ),
    "ops.function.nn_func": (
        *_TRANSFORMS,
        "mint.nn.functional:conv_transpose2d",
        "mint.nn.functional:linear",
        "mint.nn.functional:pad as pad_ext",
    ),
    **_each("ops.function", "grad grad.grad_func", "autodiff"),
    **_each("ops", "signature _utils _utils.utils", "ops.operations.declaring"),
    "ops._constants": (),
    "ops.composite.multitype_ops": (),
    **_each(
        "ops.composite.multitype_ops",
        "add_impl div_impl equal_impl floordiv_impl getitem_impl greater_equal_impl greater_impl "
        "in_impl less_equal_impl less_impl logic_not_impl logical_and_impl logical_or_impl "
        "mod_impl mul_impl negative_impl not_equal_impl not_in_impl ones_like_impl pow_impl "
        "setitem_impl sub_impl uadd_impl zeros_like_impl",
        "ops.composite.multitype_ops",
    ),
}
