"""Guessing a call's arguments from their names, and varying a call that works."""

import ast
import copy
import inspect
import re

SHAPES = [[2, 3], [3, 3], [4], [2, 2, 3], [2, 2, 3, 4], [2, 2, 2, 3, 3]]
DTYPES = ["float16", "float64", "int32", "int64", "uint8", "int8", "bool", "int16"]
NUMBERS = ["2", "0.5", "256", "-1", "300", "True", "-2.5", "0", "70000"]

#: Expressions to try for a parameter, by its name.
_VALUES = {
    "axis dim dim0 dim1 axis0 axis1 dimension source destination start_dim dim2 axis2": "0 1 -1",
    "axes dims": "(0,) (1,0) (0,1) (-1,)",
    "shape size new_shape": "(2,3) (3,2) (6,) (2,2) (4,5) 3",
    "output_size": "2 (2,3) (2,2,2) (1,5)",
    "reps multiples": "(2,1) (1,2) (2,)",
    "input_perm perm": "(1,0) (2,0,1) (0,2,3,1)",
    "k n m N M chunks repeats num_classes depth steps num bins window_length sections": "2 3 1",
    "split_size split_size_or_sections indices_or_sections output_num num_segments": "2 1 3",
    "diagonal offset shifts shift decimals ddof correction length minlength": "1 0 2 -1",
    "start begin": "0 1 0.5",
    "end stop limit": "3 4 2.5",
    "step delta": "1 2 0.5",
    "alpha beta value fill_value lambd threshold margin scale weight_scale gamma": "0.5 2 1.5",
    "negative_slope label_smoothing momentum eps epsilon maxnorm rtol atol q tau": "0.1 0.5",
    "min min_val clip_value_min xmin low": "-1 0.5 0",
    "max max_val clip_value_max xmax high": "1 1.5 2",
    "nan posinf neginf": "1.0 -2.0",
    "p ord norm_type exponent": "1 2 3 0.5 2.0",
    "reduction": "'none' 'sum' 'mean'",
    "rounding_mode": "'floor' 'trunc'",
    "approximate": "'tanh' False",
    "pad_mode": "'valid' 'same' 'pad'",
    "mode padding_mode": "'reflect' 'nearest' 'bilinear' 'constant' 'replicate' 'border'",
    "dtype": "ms.float32 ms.int32 ms.float16",
    "kernel_size upscale_factor downscale_factor block_size scale_factor": "2 3",
    "stride strides dilation": "1 2",
    "padding pad": "1 (1,1) (0,1,1,0)",
    "paddings": "((1,0),(0,2))",
    "in_channels num_features num_channels channel in_features num_parameters": "2",
    "out_channels out_features hidden_size embedding_size embedding_dim vocab_size": "4",
    "num_embeddings embed_dim d_model": "4",
    "input_size in1_channels in2_channels": "3",
    "group groups num_groups num_heads nhead num_layers": "1 2",
    "normalized_shape": "(3,) (4,)",
    "ignore_index padding_idx": "1 0",
}
VALUES = {name: options.split() for names, options in _VALUES.items() for name in names.split()}
_INDICES = re.compile(r"ind(ex|ices)|_ids?$|^ids$")
_MASKS = re.compile(r"mask|cond|^where$")
_LABELS = re.compile(r"target|label")
_SEQUENCES = ("tensors", "inputs")
_OPTIONAL_TENSORS = ("weight", "bias", "pos_weight", "other", "min", "max", "prepend", "weights")
#: These only name, seed, place or fill something.
_LEFT_ALONE = re.compile(r"seed|_init$|^out$|name|device|format|inplace|training|dropout|^copy$")


def parameters_of(thing):
    """(name, default or `...`, whether it is keyword-only). Compiled functions say in their doc."""
    declared = re.match(r"\s*[\w.]+(\(.*\))( *->.*)?\n", thing.__doc__ or "")
    try:
        node = ast.parse(f"def f{declared[1]}: 0").body[0].args
        defaults = [None] * (len(node.args) - len(node.defaults)) + node.defaults + node.kw_defaults
        return [
            (arg.arg, getattr(value, "value", None) if value else ..., arg in node.kwonlyargs)
            for arg, value in zip(node.args + node.kwonlyargs, defaults)  # noqa: B905
        ]
    except (SyntaxError, TypeError):
        found = inspect.signature(thing).parameters.values()
        return [
            (p.name, ... if p.default is p.empty else p.default, p.kind == p.KEYWORD_ONLY)
            for p in found
            if p.name != "self" and p.kind != p.VAR_KEYWORD and p.name != "args"
        ]


class Guess:
    """The arguments of one call, in the making."""

    def __init__(self, draw, shape, dtype):
        self.draw, self.shape, self.dtype, self.inputs = draw, shape, dtype, {}

    def tensor(self, dtype=None, shape=None, flavour=None):
        variable = "abcdeghijk"[len(self.inputs)]
        flavour = flavour or self.draw.choice(["plain", "plain", "unit", "positive"])
        self.inputs[variable] = [
            dtype or self.dtype,
            self.shape if shape is None else shape,
            flavour,
        ]
        return variable

    def required(self, name):
        draw, shape = self.draw, self.shape
        if name in VALUES and not (self.inputs and name in ("end", "exponent")):
            return draw.choice(VALUES[name])
        if name in _SEQUENCES and draw.random() < 0.7:
            return f"({self.tensor()}, {self.tensor()})"
        if _MASKS.search(name):
            return self.tensor("bool", flavour="binary")
        if _INDICES.search(name) or (_LABELS.search(name) and draw.random() < 0.4):
            size = draw.choice([shape, shape[:1], shape[:1], [*shape[:1], 1]])
            return self.tensor(draw.choice(["int32", "int64"]), size, "binary")
        if _LABELS.search(name):
            return self.tensor(flavour=draw.choice(["unit", "binary"]))
        others = [shape] * 4 + [shape[::-1], shape[-1:], shape[1:2], [2, 2, 2, 2, 2][: len(shape)]]
        return self.tensor(shape=draw.choice(others) if self.inputs else shape)

    def optional(self, name, default):
        if isinstance(default, bool) and name != "approximate":
            return str(not default)
        if name in VALUES:
            return self.draw.choice(VALUES[name])
        if name in _OPTIONAL_TENSORS:
            shape = self.draw.choice([self.shape, self.shape[-1:], self.shape[1:2]])
            return self.tensor(shape=shape, flavour="positive")
        return None

    def arguments(self, parameters, keywords):
        """The text between the parentheses, with that many of the optional ones."""
        words, by_name = [], self.draw.random() < 0.15
        for name, default, is_keyword in parameters:
            if default is ...:
                is_named = is_keyword or (by_name and bool(words))
                words.append(f"{name}=" * is_named + self.required(name))
        optional = [p for p in parameters if p[1] is not ... and not _LEFT_ALONE.search(p[0])]
        for name, default, _ in self.draw.sample(optional, min(keywords, len(optional))):
            value = self.optional(name, default)
            words += [f"{name}={value}"] * (value is not None)
        return ", ".join(words)


def guessed(draw, name, thing, keywords, like=None):
    """A call that may or may not be valid. `like` is one that was."""
    shape, dtype = draw.choice(SHAPES), draw.choice(["float32"] * 5 + ["int32"])
    rank = re.search(r"([123])[dD]", name)
    shape = SHAPES[2 + int(rank[1])] if rank and draw.random() < 0.8 else shape
    if like and like["inputs"]:
        dtype, shape, _ = next(iter(like["inputs"].values()))
    guess, call = Guess(draw, shape, dtype), {"name": name}
    if inspect.isclass(thing):
        mode = draw.choice(["", ".set_train()"])
        call["make"] = f"{name}({guess.arguments(parameters_of(thing), keywords)}){mode}"
        guess.inputs = {}
        call["text"] = f"f({guess.arguments(parameters_of(thing.construct), 0)})"
    elif name.startswith("Tensor."):
        start = guess.tensor() + name[len("Tensor") :]
        call["text"] = f"{start}({guess.arguments(parameters_of(thing), keywords)})"
    else:
        call["text"] = f"{name}({guess.arguments(parameters_of(thing), keywords)})"
    return {**call, "inputs": guess.inputs}


def _values_in(call):
    """The variables that hold values, as opposed to indices and masks."""
    inputs = call["inputs"]
    if "values_in" in call:
        return [key for key in call["values_in"] if key in inputs]
    return [key for key in inputs if inputs[key][2] != "binary" or "float" in inputs[key][0]]


def _changed(call, variables, place, value):
    call = copy.deepcopy(call)
    for variable in variables:
        call["inputs"][variable][place] = value
    return call


def variations(draw, call):
    """Other dtypes, mixed ones, ties, NaN, a batch of one, Python numbers and graph mode."""
    values, inputs = _values_in(call), call["inputs"]
    if not values:
        return
    for dtype in draw.sample(DTYPES, 5):
        typed = _changed(call, values, 0, dtype)
        is_narrow = dtype in ("uint8", "int8", "int16")
        yield _changed(typed, values, 2, "large") if is_narrow and draw.random() < 0.5 else typed
    if "float" in inputs[values[0]][0]:
        yield _changed(call, values, 2, "ties")
        yield _changed(call, values[:1], 2, "nan")
        yield _changed(call, values[:1], 2, "inf")
    if all(isinstance(spec[2], str) for spec in inputs.values()):
        single = copy.deepcopy(call)
        for spec in single["inputs"].values():
            spec[1] = [1, *spec[1][1:]] if spec[1] == inputs[values[0]][1] else spec[1]
        yield single
    if len(values) > 1 and not call.get("written"):
        for _ in range(3):
            first, second = draw.sample(["float32", "float32", *DTYPES], 2)
            yield _changed(_changed(call, values[:1], 0, first), values[1:], 0, second)
        for number in draw.sample(NUMBERS, 4):
            scalar = _changed(call, values, 0, draw.choice(["float32", "uint8", "uint8", *DTYPES]))
            variable = values[
                -1 if call["name"].startswith("Tensor.") else draw.choice([-1, -1, 0])
            ]
            del scalar["inputs"][variable]
            scalar["text"] = re.sub(rf"(?<![\w.]){variable}\b(?!=)", f"({number})", call["text"])
            yield scalar
    yield {**call, "graph": True}
