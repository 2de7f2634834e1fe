"""The reason and the way out, for names that will not be served. `compat/stand_ins.py` says it.

Refused primitives are in `ops/operations/refused.py`. This module does not import torch.
"""

#: For each reason, the names in each module.
_BY_REASON: dict[str, dict[str, str]] = {
    "It shards its experts over devices. Build them from ops.moe_token_permute and dense layers.": {
        "parallel._transformer.moe": "MoE",
    },
    "It is for model parallelism or a parameter server. Use data parallelism.": {
        "nn": "AdaSumByDeltaWeightWrapCell AdaSumByGradWrapCell",
        "ops.auto_generate": "MoeDistributeCombine MoeDistributeDispatch",
        "ops": "all_gather_matmul matmul_reduce_scatter",
        "nn.wrap.loss_scale": "shard_grad_scale",
        "parallel._ps_context": "_get_ps_mode_rank",
    },
    "It rewrites a network for quantization. Build it from nn.Conv2dQuant and its relatives.": {
        "compression.quant": "QuantizationAwareTraining OptimizeOption",
        "compression.quant.quantizer": "OptimizeOption",
        "compression.quant.quant_utils": "load_nonquant_param_into_quant_net",
    },
    "It registers a kernel for MindSpore's compiler. Use ops.Custom with func_type='pyfunc'.": {
        "ops": "AiCPURegOp CustomRegOp TBERegOp DataType custom_info_register",
        "ops.op_info_register": "DataType TBERegOp op_info_register",
    },
    "It reports to Ascend's MindIO fault tolerance. Leave it out, and save checkpoints.": {
        "nn": "OptTFTWrapper",
        "train": "TrainFaultTolerance",
        "common.file_system": "mindio_preload set_mindio_server_info",
    },
    "It talks to Ascend's profiler daemon. Use mindspore.Profiler.": {
        "profiler": "DynamicProfilerMonitor EnvProfiler",
    },
    "It writes for MindInsight. Use SummaryRecord, and TensorBoard.": {"train": "SummaryLandscape"},
    "It reads from Huawei's OBS service. Copy the files here, and use MindDataset.": {
        "dataset": "OBSMindDataset sync_wait_for_dataset",
    },
    "It loads a C++ library built against MindSpore's headers. Give map a Python function.": {
        "dataset.transforms": "Plugin",
    },
    "It edits a network through MindSpore's parser. Edit the Cell, or use its hooks.": {
        "rewrite": "Node NodeType ScopedValue SymbolTree",
    },
}
#: The reason for each refused name, by its path below `mindspore`.
REFUSED = {
    f"{module}.{name}": reason
    for reason, modules in _BY_REASON.items()
    for module, names in modules.items()
    for name in names.split()
}
