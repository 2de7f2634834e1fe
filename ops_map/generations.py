"""The one table of calls whose meaning changed between MindSpore releases."""

from typing import NamedTuple

from ops_map.environment import environment
from ops_map.torch_private import at_trace_time


class Change(NamedTuple):
    call: str
    old: str
    new: str
    #: The first release with the new meaning.
    since: tuple[int, int]


CHANGES = {
    "default_mode": Change("no mode set", "graph mode", "PyNative mode", (2, 0)),
    "list_result": Change("a list of Tensors returned from a graph", "a tuple", "a list", (2, 0)),
    "packed_input": Change("a gradient for a tuple made in a graph", "none", "a tuple", (1, 8)),
    "absent_attribute": Change("an unset attribute in a graph", "None", "AttributeError", (1, 9)),
    "no_construct": Change("calling a Cell with no construct", "None", "AttributeError", (2, 0)),
    "crossed_bounds": Change("clip_by_value(x, low, high), low > high", "low", "high", (2, 0)),
    "weak_factor": Change("x * y with a wider 0-d y", "y's dtype", "x's dtype", (2, 8)),
    "weak_divisor": Change("x / y with a wider 0-d y", "y's dtype", "x's dtype", (2, 9)),
    "resize_rounding": Change("the longer side after Resize(n)", "rounded", "rounded down", (1, 8)),
    "padding_pair": Change("Pad((a, b))", "a left and above", "a left and right", (2, 0)),
    "padding_colour": Change("Pad's fill_value on an array", "read as BGR", "read as RGB", (1, 8)),
    "python_float": Change("Tensor(1.5)", "float64", "float32", (1, 6)),
    "to_float": Change("Cell.to_float", "casts inputs and attributes", "casts for all ops", (2, 0)),
    "backward_hook": Change("a backward hook's inputs", "id, dout, dx", "cell, dx, dout", (2, 4)),
    "cell_repr": Change("repr(cell)", "Dense<...>", "Dense(...)", (2, 6)),
    "layer_init": Change("default weights", "normal(0.01)", "uniform by fan-in", (2, 1)),
    "truncated_normal": Change("TruncatedNormal(s)", "cut at 2s", "cut at 2", (1, 9)),
    "bce_reduction": Change("nn.BCELoss()", "not reduced", "the mean", (2, 0)),
    "sink_mode": Change("Model's dataset_sink_mode by default", "True", "False", (2, 0)),
    "reducer_mean": Change("DistributedGradReducer(weights)", "averages", "as set", (2, 0)),
    "nan_loss": Change("LossMonitor at a NaN loss", "prints it", "ValueError", (1, 6)),
    "record_bytes": Change("a bytes field in MindDataset", "uint8", "one bytes item", (2, 3)),
    "prelu_slope": Change("a negative slope in nn.PReLU", "0", "used as it is", (2, 0)),
    "int_division": Change("int / int", "int", "float32", (2, 3)),
    "max_with_axis": Change("x.max(1), x.min(1)", "values", "(values, indices)", (2, 5)),
    "transpose_pair": Change("x.transpose(0, 1)", "a permutation", "a swap", (2, 5)),
    "write_back": Change("y = x[i]; y[j] = v, with any index", "x unchanged", "x changes", (1, 6)),
    "views": Change("other writes to x[0] or x.reshape()", "x unchanged", "x changes", (2, 3)),
    "int_sum": Change("x.sum() of integers", "the input's dtype", "int64", (2, 3)),
    "bool_sum": Change("x.sum() of bools", "bool", "a count", (1, 5)),
    "argmax_dtype": Change("x.argmax()", "int32", "int64", (2, 0)),
    "index_dtype": Change("the index from ArgMaxWithValue", "int32", "int64", (2, 3)),
    "checkpoint_suffix": Change(
        "saving under a name with no .ckpt", "that name", ".ckpt is added", (1, 7)
    ),
    "filter_prefix": Change("load_checkpoint's filter_prefix", "whole parts", "any start", (1, 8)),
    "load_result": Change("load_param_into_net's result", "a list", "a pair of lists", (2, 0)),
    "item": Change("x.item()", "a Tensor", "a Python number", (2, 3)),
    "repeat": Change("x.repeat(2), x.repeat(2, 1)", "repeats each element", "tiles", (2, 6)),
    "split": Change("x.split(1, 2)", "(axis, parts)", "(size, axis)", (2, 0)),
    "squeeze": Change("x.squeeze(0) of a longer axis", "ValueError", "no change", (2, 5)),
    "clip_dtype": Change("clip, clamp with wider bounds", "x's dtype", "promoted", (2, 9)),
    "extreme_pair": Change("ops.max, argmax_with_value", "indices first", "values first", (2, 0)),
    "extreme_axis": Change("ops.max, ops.argmax with no axis", "one axis", "all axes", (2, 0)),
    "norm_order": Change("norm(x, 1)", "axis 1", "order 1", (2, 0)),
    "median_order": Change("median(x)", "along axis 0", "along the last axis", (2, 0)),
    "whole_median": Change("x.median() on Ascend", "along one axis", "of all", (2, 5)),
    "matrix_diag": Change("x.diag() of a matrix on Ascend", "4-d", "its diagonal", (2, 6)),
    "index_order": Change("x[0, :, array] on Ascend, in PyNative", "as NumPy", "as torch", (2, 6)),
    "false_index": Change("x[False]", "IndexError", "selects nothing", (2, 6)),
    "bernoulli": Change("the chance in x.bernoulli()", "0.5", "x", (2, 6)),
    "seeded_classes": Change("a seeded RandomCategorical again", "repeats", "draws on", (2, 2)),
    "std_pair": Change("ops.std(x)", "(std by n - 1, mean)", "std by n", (2, 0)),
    "dropout_pair": Change("ops.dropout(x, p)", "(output, mask)", "output", (2, 0)),
    "set_data": Change("set_data of another shape or a wider dtype", "an error", "taken", (2, 5)),
    "tuple_names": Change("one name twice in a ParameterTuple", "numbered", "ValueError", (1, 7)),
    "scalar_size": Change("ops.size of a 0-d tensor", "0", "1", (2, 0)),
    "sens_dtype": Change("a sens of another dtype", "converted", "TypeError", (2, 0)),
    "deconv_order": Change("Conv2dTranspose's argument 7", "dilation", "output_padding", (2, 0)),
    "lstm": Change("nn.LSTM, nn.LSTMCell", "packed weights", "weight_ih_l0 and so on", (1, 6)),
    "group_norm_constants": Change("GroupNorm(affine=False)", "constants", "Parameters", (1, 5)),
    "group_norm_dtype": Change("GroupNorm of float16", "float32", "float16", (2, 3)),
    "get_lr": Change("get_lr() with a schedule", "counts the step", "only reads", (2, 2)),
    "sgd_decay": Change("SGD's decay of gamma and beta", "applied", "left out", (2, 3)),
    "adam_powers": Change("the shape of Adam's beta1_power", "(1,)", "()", (2, 0)),
    "decay_type": Change("an optimizer's weight_decay", "a float", "a Tensor", (1, 7)),
    "lamb_step": Change("Lamb's first step with a schedule", "step 2", "step 1", (1, 7)),
    "amp_norms": Change("LayerNorm at amp level O2", "float16", "float32", (1, 8)),
    "amp_auto": Change("amp level auto", "O2 or O3, by target", "by operation", (2, 4)),
    "lone_rank": Change("get_rank() before init()", "RuntimeError", "0, or RANK_ID", (2, 6)),
    "comm_handle": Change("comm_func.all_reduce's result", "a Tensor", "(Tensor, handle)", (2, 4)),
    "ctc_gradient": Change("CTCLossV2Grad's result", "batch first", "time first", (1, 6)),
    "ties": Change("the gradient at a tie in Maximum, Minimum", "to one input", "shared", (2, 0)),
    "xlogy": Change("the gradient of Xlogy(0, y) for x", "0", "log(y)", (2, 6)),
    "relu_nan": Change("ReLU of NaN on GPU", "0", "NaN", (2, 0)),
    "range_error": Change("Range with wrong bounds", "RuntimeError", "ValueError", (2, 0)),
    "gpu_strays": Change("an index out of range on GPU", "skipped", "an error", (2, 2)),
    "segment_strays": Change("too large a segment id, not on GPU", "dropped", "an error", (1, 8)),
    "bce_labels": Change("BinaryCrossEntropy's labels", "no gradient", "a gradient", (2, 3)),
    "kl_div_labels": Change("KLDivLoss's labels", "a gradient", "no gradient", (1, 8)),
    "kl_div_grad": Change("KLDivLossGrad's inputs", "(x, y, dy)", "(dy, x, y)", (1, 8)),
    "gradient_scale": Change("ApplyMomentum's gradient_scale", "ignored", "refused", (2, 0)),
    "im2col": Change("Im2Col's result", "rows and columns apart", "both in one axis", (2, 0)),
    "im2col_rows": Change("Im2Col's result in 1.x", "6-d", "(batch, patch, row, column)", (1, 9)),
    "unsorted_top_k": Change("TopK(sorted=False) on CPU", "input order", "sorted", (1, 5)),
    "in_top_none": Change("InTopK(k) with k below 1", "ValueError", "all False", (1, 4)),
    "resize_half": Change("ResizeBilinear of float16", "float32", "float16", (1, 5)),
    "int_roots": Change("Sqrt, Exp, Log etc. of ints", "int", "float32 or an error", (2, 3)),
    "eps": Change("Eps of float32", "2^-16", "2^-23", (2, 2)),
    "adagrad_floor": Change("Adagrad's epsilon on CPU", "1e-6", "1e-8", (2, 0)),
    "parameter_data": Change("Parameter.data", "the Parameter", "has no gradient", (2, 8)),
    "arange_dtype": Change("ops.arange of ints", "int32", "int64", (2, 0)),
    "range_dtype": Change("Range, arange of integer Tensors", "their dtype", "int64", (2, 3)),
    "cumprod_dtype": Change("cumprod of integers", "the input's dtype", "int64", (2, 10)),
    "int_reciprocal": Change("x.reciprocal() of ints", "int", "float32", (2, 0)),
    "int8_product": Change("a matrix product of int8, not on Ascend", "int32", "int8", (2, 2)),
    "histc_dtype": Change("ops.histc of floats", "int32", "float32", (2, 4)),
    "run_counts": Change("unique_consecutive's indices and counts", "int32", "int64", (2, 5)),
    "flat_vector": Change("ops.flatten of a vector", "a column", "no change", (2, 0)),
    "adaptive_indices": Change("AdaptiveMaxPool2D's result", "values", "(values, indices)", (2, 0)),
    "close_nans": Change("IsClose() of NaN and NaN", "True", "False", (2, 5)),
    "flat_map_row": Change("what flat_map's function is given", "a list", "each column", (1, 8)),
    "text_column": Change("text from a dataset, with output_numpy", "bytes", "str", (1, 9)),
    "max_tie": Change("the gradient at a tie in x.max(axis=0)", "shared", "to the first", (2, 0)),
    "maximum_tie": Change("a tie in 1.x's Maximum(x, y) on CPU", "to y", "to x", (1, 9)),
    "minimum_tie": Change("a tie in Minimum(x, y) on CPU, before 1.9", "to x", "to y", (1, 5)),
    "clamp_kink": Change("the slope of clip, clamp at a bound", "that of a tie", "1", (2, 3)),
    "replaced_gradient": Change("a bprop registered for a built-in", "used", "not used", (2, 0)),
    "power_slope": Change("the gradient of x ** y for y, where x < 0", "0", "NaN", (2, 8)),
    "idle_step": Change("global_step with no schedule", "stays 0", "counts", (2, 2)),
    "augmented": Change("y = x; x += 1, in a graph", "y unchanged", "y changes", (2, 8)),
    "mint_norm_mode": Change("a new mint.nn.BatchNorm2d", "is training", "is not", (2, 7)),
    "hswish_kink": Change("HSwish's slopes at -3 and 3", "0 and 1", "-0.5 and 1.5", (2, 7)),
}


@at_trace_time
def _since(key: str) -> tuple[int, int]:
    return CHANGES[key].since


@at_trace_time
def _reached(key: str) -> bool:
    environment.on_two_meanings(key)
    return True


def is_before(key: str) -> bool:
    """Whether the program's release has the old meaning, where the two do not differ yet."""
    return environment.release < _since(key)


def means_old(key: str) -> bool:
    """Whether to use the old meaning. Ask only when the answer changes the result."""
    _reached(key)
    return is_before(key)


def follows_torch(key: str) -> bool:
    """For a new meaning that MindSpore has only on Ascend."""
    return environment.target == "Ascend" and not means_old(key)
