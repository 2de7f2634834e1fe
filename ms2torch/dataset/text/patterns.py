"""ICU's regular expressions, which MindSpore's transforms take, for the `regex` library."""

import functools
import re
from collections.abc import Callable

from ms2torch.dataset.libraries import regex

_ESCAPE = re.compile(
    r"\\(?:x\{(?P<code>\w+)\}|Q(?P<quoted>.*?)(?:\\E|\Z)|k<(?P<name>\w+)>|.)", re.S
)
_REWORDED = {r"\z": r"\Z", r"\Z": r"(?=\n?\Z)", r"\e": r"\x1b"}
_REFERENCE = re.compile(
    r"\\(?:u(?P<code>[0-9a-fA-F]{4})|(?P<plain>.))|\$(?:(\d+)|\{(\w+)\})?", re.S
)


def _reworded(escape: re.Match[str]) -> str:
    if escape["code"]:
        return rf"\U{escape['code']:0>8}"
    if escape["name"]:
        return f"(?P={escape['name']})"
    quoted = escape["quoted"]
    return _REWORDED.get(escape[0], escape[0]) if quoted is None else re.escape(quoted)


@functools.lru_cache(256)
def compiled(pattern: str) -> re.Pattern[str]:
    try:
        return regex.compile(_ESCAPE.sub(_reworded, pattern), regex.VERSION1)
    except regex.error as error:
        raise RuntimeError(f"{pattern!r} is no regular expression: {error}.") from None


def replacer(template: str) -> Callable[[re.Match[str]], str]:
    """In ICU's templates `$1` and `${name}` are groups, and a backslash quotes a character."""

    def filled(reference: re.Match[str], found: re.Match[str]) -> str:
        code, plain, digits, name = reference.groups()
        if code or plain:
            return plain or chr(int(code, 16))
        if name in found.re.groupindex:
            return found[name] or ""
        # As many digits as make a group's number; the rest are text.
        for count in range(len(digits or ""), 0, -1):
            if int(digits[:count]) <= found.re.groups:
                return (found[int(digits[:count])] or "") + digits[count:]
        raise RuntimeError(f"{reference[0]!r} in {template!r} names no group. A dollar is \\$.")

    return lambda found: _REFERENCE.sub(lambda reference: filled(reference, found), template)
