"""The record of substitutions, and of calls with two meanings, that ends a run."""

import atexit
import sys

from ms2torch.core.errors import Line, located, user_line
from ms2torch.options import options
from ops_map.environment import environment
from ops_map.generations import CHANGES


class SubstitutionError(RuntimeError):
    """Something other than what the program asked for would have been done, under --strict."""


_substitutions: dict[str, Line | None] = {}
_two_meanings: dict[str, Line | None] = {}


def substitute(what: str, instead: str, way_out: str) -> bool:
    """Record that `instead` is done because of `what`. Returns whether that is news."""
    if options.strict:
        raise located(SubstitutionError, f"{what}, and --strict allows no substitute.\n{way_out}")
    text = f"{what}; {instead}. {way_out}"
    is_new = text not in _substitutions
    if is_new:
        _substitutions[text] = user_line()
    return is_new


def _note_two_meanings(key: str) -> None:
    if options.known_api is None and key not in _two_meanings:
        _two_meanings[key] = user_line()


def take_summary() -> list[str]:
    """The lines that report what has been recorded, which is then forgotten."""
    lines = []
    if _substitutions:
        lines.append("ms2torch made these substitutions (--strict makes each an error):")
    for text, line in _substitutions.items():
        lines += [f"  - {text}", *([f"    at {line}"] if line else [])]
    if _two_meanings:
        lines.append("ms2torch read these as MindSpore 2.10 does (--api VERSION chooses):")
    for key, line in _two_meanings.items():
        change = CHANGES[key]
        since = ".".join(map(str, change.since))
        lines.append(f"  - {change.call}: {change.new}; before {since}, {change.old}")
        lines += [f"    at {line}"] if line else []
    _substitutions.clear()
    _two_meanings.clear()
    return lines


@atexit.register
def _print_summary() -> None:
    for line in take_summary():
        print(line, file=sys.stderr)


environment.on_two_meanings = _note_two_meanings
