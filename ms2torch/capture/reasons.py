"""Why a graph ended or was captured again, in a MindSpore user's words."""

import re
from typing import Any, NamedTuple

from ms2torch.capture.dynamo_private import FORMATTED, failed_stack
from ms2torch.capture.loops import TOO_LONG
from ms2torch.core.errors import Line, is_users_file


class Reason(NamedTuple):
    words: str
    line: Line | None
    #: It lies in the code alone, so every Cell that was running it would meet it too.
    is_inherent: bool = False


#: By the function of ours that the user's line called.
_READS = {
    "__bool__": "a branch on a Tensor's value",
    "__index__": "a Tensor used as a Python index or count",
    "print_after_graph": "print of a Parameter or an object",
    **dict.fromkeys(
        ["__int__", "__float__", "item", "tolist"], "a Tensor's value read into Python"
    ),
    **dict.fromkeys(["asnumpy", "numpy", "__array__"], "a Tensor read into NumPy"),
    **dict.fromkeys(["__str__", "__repr__", "__format__"], "a Tensor's value put in a string"),
}
#: By the function of ours that ended the trace.
_STOPS = {
    "differentiate": "a gradient inside an uncompiled gradient",
    "_generator": "a random operator with a seed of its own",
    "_stop_before_unrolling": "a vmap that must go item by item",
    "host_array": "a Tensor made from a NumPy array",
    "_initialized": "a Tensor made by an initializer",
}
_SUPPORT = ("leave_graph", "read", "readable", "shareable")


def break_reason(error: BaseException) -> Reason:
    frames = failed_stack(error)
    users = [i for i, frame in enumerate(frames) if is_users_file(frame.filename)]
    last = frames[users[-1]] if users else None
    line = None if last is None else Line(last.filename, last.lineno, last.name)
    ours = frames[users[-1] + 1 :] if users else frames
    names = [frame.name for frame in ours if frame.name not in _SUPPORT]
    text = str(error)
    if text.startswith(TOO_LONG):
        return Reason(TOO_LONG, line, is_inherent=True)
    if text.startswith(FORMATTED):
        return Reason(_READS["__format__"], line, is_inherent=True)
    for name in names:
        if name in _READS:
            return Reason(_READS[name], line, is_inherent=True)
    if re.search(r"operator `(float|int)` with argument types \['Tensor'\]", text):  # torch 2.11
        return Reason(_READS["__float__"], line, is_inherent=True)
    if names and names[-1] in _STOPS:
        return Reason(_STOPS[names[-1]], line)
    if names and ours[-1].name == "leave_graph":
        return Reason(f"{_operator(ours, names[-1])} needs a Tensor's value", line)
    if re.search("numpy|ndarray", text, re.IGNORECASE):
        return Reason("NumPy code", line, is_inherent=True)
    return Reason(f"Python that cannot be captured ({first_line(error)})", line)


def _operator(frames: list[Any], fallback: str) -> str:
    """The function that `call` was given."""
    names = [frame.name for frame in frames]
    return names[names.index("call") + 1] if "call" in names[:-1] else fallback


def first_line(error: BaseException) -> str:
    inner = getattr(error, "inner_exception", error)
    return f"{type(inner).__name__}: {str(inner).strip().partition(chr(10))[0][:200]}"


#: A failed guard's text, and what it means. The first that fits is taken.
_CHANGES = (
    (r"tensor '(.+?)' size mismatch at index (\d+). expected (\d+), actual (\d+)",
     r"the size of axis \2 of \1 changed from \3 to \4"),
    (r"tensor '(.+?)' rank mismatch. expected (\d+), actual (\d+)",
     r"the rank of \1 changed from \2 to \3"),
    (r"tensor '(.+?)' dtype mismatch", r"the dtype of \1 changed"),
    (r"tensor '(.+?)' stride mismatch", r"the memory layout of \1 changed"),
    (r"requires_grad|\.tape\b|grad_mode", "it was called both with and without a gradient"),
    (r"\.training\b", "set_train changed its mode"),
    (r"len\((.+?)\) == (\d+)", r"the length of \1 is no longer \2"),
    (r"___check_type_id\((.+?), ", r"the type of \1 changed"),
    (r"___dict_contains\('(\w+)', (.+?)\.__dict__", r"\2.\1 was set or deleted"),
    (r"___check_obj_id\((.+?), ", r"\1 is another object"),
    (r"(\S+)\.size\(\)\[(\d+)\]", r"the size of axis \2 of \1 left the range that was captured"),
    (r"(\S+) == ([^#]*[^#\s])", r"\1 is no longer \2"),
)  # fmt: skip
_SPELLINGS = (
    (r"\._t\b", ""),
    (r"\btarget\b(\.function)*", "self"),
    (r"\bkwargs\['(\w+)'\]", r"input \1"),
    (r"\bargs\[(\d+)\]", r"input \1"),
)


def recompile_words(failures: list[str]) -> str:
    """What changed since the graph that was used last."""
    guard = failures[0].partition(": ")[2].partition("  #")[0] if failures else ""
    for pattern, template in _CHANGES:
        if found := re.search(pattern, guard):
            words = found.expand(template)
            for spelling, plain in _SPELLINGS:
                words = re.sub(spelling, plain, words)
            return words
    return f"something that it reads changed ({guard.strip()[:120] or 'unknown'})"
