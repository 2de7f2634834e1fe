"""MindSpore's module paths, from 1.3 to 2.10, each with the modules of ours that hold its names.

A path that is a real module of ours, such as `nn`, needs no entry. A source written as
`module:name` gives that one name, and `module:name as other` gives it under another.
"""

from ms2torch.refusals import REFUSED_MODULES

_PRIMITIVES = (
    "ops.generated",
    "ops.custom",
    "ops.replay",
    "ops.float_status",
    "ops.structural",
    "ops.fused_primitives",
    "ops.refused",
    "core.primitive",
)
_TRANSFORMS = (
    "autodiff",
    "ops.functions",
    "ops.array_functions",
    "ops.nn_functions",
    "ops.loss_functions",
    "ops.later_functions",
    "ops.layer_functions",
    "ops.namesakes",
    "ops.sparse_functions",
    "ops.mapping",
    "ops.composites",
    "ops.multitype:hyper_add",
)
_COLUMN_TRANSFORMS = ("dataset.columns", "dataset.composing")
_METRIC_FILES = (
    "_evaluation accuracy bleu_score confusion_matrix cosine_similarity dice error fbeta "
    "hausdorff_distance loss mean_surface_distance metric occlusion_sensitivity perplexity "
    "precision recall roc root_mean_square_surface_distance topk"
)
_DISTRIBUTIONS = ("nn.chance.base", "nn.chance.families")
_DISTRIBUTION_FILES = (
    "bernoulli beta categorical cauchy distribution exponential gamma geometric gumbel half_normal "
    "laplace log_normal logistic normal poisson student_t transformed_distribution uniform"
)
_CALLBACKS = (
    "train.callbacks",
    "train.checkpoint_callback",
    "train.monitors",
    "train.steering",
    "train.summaries:SummaryCollector",
    "train.callbacks:CallbackManager",
    "train.callbacks:CallbackManager as _CallbackManager",
    "train.callbacks:InternalCallbackParam",
    "train.callbacks:InternalCallbackParam as _InternalCallbackParam",
    "compat.internals:set_cur_net",
    "compat.internals:set_cur_net as _set_cur_net",
    "train.callbacks:loss_of as _handle_loss",
    "train.checkpoint_callback:is_valid_prefix as _check_file_name_prefix",
    "train.checkpoint_callback:unused_prefix as _chg_ckpt_file_name_if_same_exist",
)
_CALLBACK_FILES = "_callback _checkpoint _loss_monitor _lr_scheduler_callback _time_monitor"
_PARALLEL_READERS = (
    "device_num enable_parallel_optimizer full_batch global_rank gradients_mean parallel_mode "
    "parameter_broadcast pipeline_stages"
)
_AMP = ("train.mixed_precision", "train.loss_scalers")
_KINDS_OF_TYPE = "BFloat Bool Complex Float Int List Number String TensorType Tuple Type UInt"
_VISION = {
    "": "",
    ".transforms": "",
    ".utils": ".modes",
    ".c_transforms": ".c_transforms",
    ".py_transforms": ".py_transforms",
}


def _each(parent: str, children: str, *sources: str) -> dict[str, tuple[str, ...]]:
    return {f"{parent}.{child}": sources for child in children.split()}


MODULES: dict[str, tuple[str, ...]] = {
    "_c_expression": (
        "compat.internals:Tensor",
        "compat.internals:TensorPy",
        "compat.internals:MSContext",
        "core.placeholders:Placeholder as MetaTensor",
    ),
    "_c_expression.security": ("compat.internals:enable_security",),
    "_c_expression.typing": (
        "compat.type_ids",
        *(f"core.dtype:{name}" for name in _KINDS_OF_TYPE.split()),
    ),
    "common._stub_tensor": ("compat.internals:_convert_stub", "core.tensor:Tensor as StubTensor"),
    "ops.auto_generate": ("ops.generated", "ops.fused_primitives", *_TRANSFORMS),
    "ops.auto_generate.gen_ops_prim": ("ops.generated", "ops.fused_primitives"),
    "ops.auto_generate.gen_ops_def": _TRANSFORMS,
    "_checkparam": ("compat.validation",),
    "_extends": ("capture:lazy_inline as cell_attr_register",),
    "_extends.parse": (),
    "_extends.parse.compile_config": (),
    "ops._primitive_cache": ("compat.internals:_get_cache_prim",),
    "_extends.parse.standard_method": ("compat.internals:ms_len",),
    "context": ("core.context", "core.parallel"),
    "dtype": ("core.dtype_names",),
    "common": ("compat.namespace",),
    "common.api": (
        "ops.mapping:jit_class",
        "ops.mapping:ms_class",
        "capture",
        "autodiff:_no_grad",
        "compat.internals:_function_forbid_reuse",
        "compat.internals:_executor",
        "compat.internals:_cell_graph_executor",
        "compat.internals:_pynative_executor",
    ),
    "common.dtype": ("core.dtype_names", "nn.quantizers:QuantDtype"),
    "common.initializer": ("core.initializers", "core.tensor:Tensor"),
    "common.jit_config": ("core.context:JitConfig",),
    "common.parameter": ("core.parameter", "core.tensor", "core.cell_state:Buffer as _Buffer"),
    "common.seed": ("core.seeding", "compat.internals:_get_graph_seed"),
    "common.tensor": ("core.tensor", "core.sparse"),
    "common.sparse_tensor": ("core.sparse", "core.sparse:RowTensor as RowTensorInner"),
    "common.hook_handle": ("core.hooks",),
    "common.recompute": ("autodiff:recompute",),
    "common.generator": ("core.generators",),
    "log": ("compat.logs", "compat.logs:_get_logger", "compat.logs:_LogActionOnce"),
    "scipy": (),
    "scipy.linalg": ("ops.scipy_linalg",),
    "scipy.optimize": ("ops.scipy_optimize",),
    "nn.utils": ("compat.internals:no_init_parameters",),
    "multiprocessing": ("compat.processes",),
    "version": ("compat.internals:__version__",),
    **dict.fromkeys(("runtime", "hal"), ("core.runtime",)),
    **{
        f"device_context{target}{part}": ("core.runtime",)
        for target in ("", ".cpu", ".gpu", ".ascend")
        for part in ("", ".op_tuning", ".op_precision")
    },
    **_each("mint", "nn nn.layer", "mint.plain_layers", "mint.weighted_layers", "core.cell:Cell"),
    **_each("mint", "functional nn.functional", "mint.layer_functions"),
    **_each("mint", "distributed distributed.distributed", "mint.processes"),
    "mint.linalg": ("mint.algebra",),
    "mint.special": (
        *(f"mint:{name}" for name in ("erfc", "exp2", "expm1", "log1p", "round", "sinc")),
        "mint.layer_functions:log_softmax",
    ),
    "mint.optim": tuple(f"experimental.optimizers:{name}" for name in ("Adam", "AdamW", "SGD")),
    **_each("experimental", "optim optim.optimizer", "experimental.optimizers"),
    "experimental.optim.lr_scheduler": ("experimental.schedulers",),
    **_each("dataset", "text text.transforms text.utils", "dataset.words"),
    "train.serialization": (
        "train.checkpoint_loading",
        "train.checkpoint_saving",
        "train.checkpoint_tools",
        "train.exporting",
        "train.checkpoint_loading:_update_param",
        "train.checkpoint_loading:_load_dismatch_prefix_params",
        "train.checkpoint_tools:_check_checkpoint_param",
        "train.checkpoint_tools:_save_graph",
        "train.checkpoint_values:tensor_to_ms_type",
        "train.checkpoint_values:tensor_to_np_type",
        "formats.ckpt_messages:Checkpoint",
        "compat.validation:Validator",
        "core.parameter:Parameter",
        "core.tensor:Tensor",
        "core:context",
    ),
    "train.checkpoint_pb2": ("formats.ckpt_messages",),
    "train._utils": ("train.checkpoint_tools:_make_directory",),
    **_each("mindrecord", "filereader filewriter", "mindrecord"),
    "dataset.config": ("dataset.settings",),
    "dataset.context": ("core.context",),
    **_each("dataset", "core engine", "dataset"),
    **_each("dataset.core", "config", "dataset.settings"),
    **_each("dataset.engine", "config", "dataset.settings"),
    **_each("dataset.engine", "datasets datasets_user_defined datasets_vision samplers", "dataset"),
    "dataset.engine.iterators": ("dataset.iterators",),
    "dataset.transforms": _COLUMN_TRANSFORMS,
    **_each("dataset.transforms", "c_transforms transforms", *_COLUMN_TRANSFORMS),
    "dataset.transforms.py_transforms": ("dataset.python_spellings",),
    "dataset.vision.py_transforms_util": ("dataset.images.pil_functions",),
    **{
        f"{vision}{child}": (f"dataset.images{source}",)
        for vision in ("dataset.vision", "dataset.transforms.vision")
        for child, source in _VISION.items()
    },
    **_each("train", "callback", *_CALLBACKS),
    **_each("train.callback", _CALLBACK_FILES, *_CALLBACKS),
    "train.model": ("train.fitting", "core.parallel:ParallelMode"),
    "train.train_thor": ("train.fitting:ConvertModelUtils",),
    "train.dataset_helper": ("train.feeding",),
    "train.summary": ("train.summaries",),
    "train.summary_pb2": ("train.summary_events",),
    "train.summary.summary_record": ("train.summaries",),
    "profiler": ("train.profiling",),
    **_each("profiler", "profiler profiling", "train.profiling"),
    "parallel": ("core.parallel",),
    "parallel._cell_wrapper": ("compat.internals:destroy_allgather_cell",),
    "parallel._ps_context": ("compat.internals:never as _is_role_pserver",),
    "train.train_thor.dataset_helper": ("train.feeding",),
    "dataset.ds": ("dataset",),
    "dataset.core.validator_helpers": ("compat.internals:INT32_MAX",),
    "ops.P": _PRIMITIVES,
    "parallel._auto_parallel_context": ("core.parallel:auto_parallel_context",),
    "parallel._utils": (
        *(f"core.parallel:_get_{name}" for name in _PARALLEL_READERS.split()),
        "compat.internals:never as _is_sharding_propagation",
    ),
    "parallel._cost_model_context": (
        "core.parallel:set_algo_parameters as set_cost_model_context",
        "core.parallel:set_algo_parameters as _set_multi_subgraphs",
    ),
    "nn.wrap.grad_reducer": ("nn.gradient_reducing",),
    "communication._comm_helper": ("communication",),
    "communication.management": ("communication",),
    **_each("nn", "cell layer loss optim wrap learning_rate_schedule", "nn"),
    **_each(
        "nn.layer",
        "basic channel_shuffle combined container conv dense embedding image lstm math "
        "normalization padding pooling rnn_cells rnns timedistributed transformer",
        "nn",
    ),
    "nn.layer.activation": ("nn", "nn.activations:_BY_NAME as _activation"),
    "nn.layer.quant": (
        "nn.quantizers",
        "nn.quantized_layers",
        "nn.quantizers:quant_config_default",
    ),
    "compression": (),
    "compression.common": ("nn.quantizers:QuantDtype",),
    **_each("compression.common", "constant", "nn.quantizers:QuantDtype"),
    "compression.quant": ("nn.quantizers:create_quant_config",),
    "compression.quant.qat": ("nn.quantizers:create_quant_config",),
    "nn.probability": (),
    "nn.probability.bijector": ("nn.chance.bijectors",),
    **_each("nn.probability", "distribution", *_DISTRIBUTIONS),
    **_each("nn.probability.distribution", _DISTRIBUTION_FILES, *_DISTRIBUTIONS),
    **_each("nn.probability.distribution", "_utils _utils.utils", "nn.chance.parameters"),
    "nn.probability.bnn_layers": ("nn.chance.bayesian_layers",),
    **_each("nn.probability", "dpn dpn.vae infer infer.variational", "nn.chance.variational"),
    "nn.grad": ("nn.gradient_cells",),
    "nn.sparse": ("nn",),
    "nn.metrics": ("nn.evaluation",),
    "train.metrics": ("nn.evaluation",),
    **_each("nn.metrics", _METRIC_FILES, "nn.evaluation"),
    **_each("train.metrics", _METRIC_FILES, "nn.evaluation"),
    **_each("nn.loss", "loss", "nn"),
    "numpy.array_creations": ("numpy.creating", "numpy:copy as copy_"),
    "numpy.array_ops": ("numpy.arranging",),
    "numpy.dtypes": ("numpy.number_types", "numpy.number_types:dtype_map"),
    "numpy.logic_ops": ("numpy.logic",),
    "numpy.math_ops": ("numpy", "numpy:sum as sum_", "numpy:divmod as divmod_"),
    "nn.dynamic_lr": ("nn.rate_lists",),
    **_each(
        "nn.optim",
        "ada_grad adadelta adafactor adam adamax asgd ftrl lamb lars lazyadam momentum "
        "proximal_ada_grad rmsprop rprop sgd",
        "nn",
    ),
    "nn.optim.optimizer": ("nn", "nn.optimizer_base:scale_gradient as _grad_scale"),
    "nn.wrap.cell_wrapper": ("nn", "nn.training:VirtualDatasetCellTriple as _VirtualDatasetCell"),
    "nn.wrap.loss_scale": (
        "nn",
        "nn.loss_scaling:unscale_gradient as _grad_scale",
        "nn.loss_scaling:unscale_gradient as grad_scale",
        "nn.loss_scaling:gradient_overflow as _grad_overflow",
    ),
    "amp": _AMP,
    "train.loss_scale_manager": _AMP,
    "train.amp": (
        *_AMP,
        "train.mixed_precision:_keep_listed as _auto_black_list",
        "train.mixed_precision:AMP_BLACK_LIST",
        "train.mixed_precision:AMP_WHITE_LIST",
    ),
    "boost": ("nn.training:GradientAccumulation",),
    "boost.grad_accumulation": (
        "nn.training:GradientAccumulation",
        "nn.training:gradient_accumulation_op",
        "nn.training:gradient_clear_op",
    ),
    "ops.primitive": ("core.primitive", "ops.mapping:constexpr", "ops.mapping:_primexpr"),
    "ops.operations": (*_PRIMITIVES, "ops.structural:PassThrough as identity"),
    "ops.vm_impl_registry": ("core.user_primitives",),
    **_each("ops", "_grad _grad_experimental", "core.user_primitives"),
    **_each("ops._grad", "grad_base", "core.user_primitives"),
    **_each("ops._grad_experimental", "grad_base", "core.user_primitives"),
    **_each(
        "ops.operations",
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
        "mint.layer_functions:conv_transpose2d",
        "mint.layer_functions:linear",
        "mint.layer_functions:pad as pad_ext",
    ),
    **_each("ops.function", "grad grad.grad_func", "autodiff"),
    **_each("ops", "signature _utils _utils.utils", "ops.declaring"),
    "ops._constants": ("ops.constants",),
    "ops.composite.multitype_ops": ("ops.multitype",),
    **_each(
        "ops.composite.multitype_ops",
        "add_impl div_impl equal_impl floordiv_impl getitem_impl greater_equal_impl greater_impl "
        "in_impl less_equal_impl less_impl logic_not_impl logical_and_impl logical_or_impl "
        "mod_impl mul_impl negative_impl not_equal_impl not_in_impl ones_like_impl pow_impl "
        "setitem_impl sub_impl uadd_impl zeros_like_impl",
        "ops.multitype",
    ),
}
MODULES |= {path: () for path in REFUSED_MODULES if path not in (*MODULES, "dataset", "nn", "ops")}
