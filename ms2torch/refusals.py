"""Names that import, and raise when they are used, with the reason and the way out.

Refused primitives are in `ops/operations/refused.py`. This module does not import torch.
"""

_PARALLEL = "parallel._transformer"
#: For each reason, the names in each module.
_BY_REASON: dict[str, dict[str, str]] = {
    "It shards a transformer over devices. Use nn.TransformerEncoder, with data parallelism.": {
        _PARALLEL: "TransformerOpParallelConfig",
        f"{_PARALLEL}.layers": "_LayerInputCheck _LayerNorm _args_type_validator_check "
        "_check_input_dtype _check_past_none_input_none _valid_type_checks _valid_value_checks",
        f"{_PARALLEL}.loss": "CrossEntropyLoss",
        f"{_PARALLEL}.moe": "MoE _check_moe_config default_moe_config",
        f"{_PARALLEL}.op_parallel_config": "MoEParallelConfig OpParallelConfig _check_config "
        "default_dpmp_config",
        f"{_PARALLEL}.transformer": "AttentionMask FeedForward MultiHeadAttention "
        "TransformerEncoder TransformerOpParallelConfig _get_lambda_func "
        "default_transformer_config",
        "nn.transformer": "",
        "nn.transformer.loss": "CrossEntropyLoss",
        "nn.transformer.transformer": "TransformerOpParallelConfig",
    },
    "It is for model parallelism or a parameter server. Use data parallelism.": {
        "nn": "AdaSumByDeltaWeightWrapCell AdaSumByGradWrapCell PipelineGradReducer",
        "nn.wrap.loss_scale": "shard_grad_scale",
        "parallel._ps_context": "_get_ps_mode_rank",
    },
    "It rewrites a network for quantization. Build it from nn.Conv2dQuant and its relatives.": {
        "compression.quant": "QuantizationAwareTraining OptimizeOption",
        "compression.quant.quantizer": "OptimizeOption",
        "compression.quant.quant_utils": "load_nonquant_param_into_quant_net",
    },
    "It belongs to the THOR optimizer. Use the plain layer, with nn.Momentum or nn.Lamb.": {
        "nn": "Conv2dThor DenseThor EmbeddingLookupThor EmbeddingThor",
    },
    "It registers a kernel for MindSpore's compiler. Use ops.Custom with func_type='pyfunc'.": {
        "ops": "AiCPURegOp CustomRegOp TBERegOp DataType custom_info_register",
        "ops.op_info_register": "DataType TBERegOp op_info_register",
    },
    "It is a fused kernel of Ascend's. Use ops.flash_attention_score, or the plain operations.": {
        "nn.layer.flash_attention": "FlashAttention",
        "ops.operations": "FusedCastAdamWeightDecay",
        "ops.operations._inner_ops": "DecoderKVCache PromptKVCache",
    },
    "There are no audio transforms. Call torchaudio or librosa in a function given to map.": {
        "dataset.audio": "AmplitudeToDB FrequencyMasking GriffinLim InverseMelScale MFCC MelScale "
        "MelSpectrogram MelType NormType Resample ResampleMethod ScaleType Spectrogram "
        "TimeMasking TimeStretch WindowType",
    },
    "Use minimize, or SciPy's own.": {"scipy.optimize": "line_search"},
    "Read its JSON lines in a GeneratorDataset.": {"dataset": "CLUEDataset"},
}
#: The reason for each refused name, by its path below `mindspore`.
REFUSED = {
    f"{module}.{name}": reason
    for reason, modules in _BY_REASON.items()
    for module, names in modules.items()
    for name in names.split()
}
REFUSED_MODULES = sorted({module for modules in _BY_REASON.values() for module in modules})
