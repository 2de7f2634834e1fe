"""Telling the user that a fused graph was wrong."""

import shlex
import sys

from ms2torch.capture.verifying import Fault, Log
from ms2torch.core import notices
from ms2torch.core.errors import located
from ms2torch.options import options


def _compare_command() -> str:
    if not hasattr(sys.modules["__main__"], "__file__"):  # A notebook, or a prompt.
        return "ms2torch.compare(cell, *inputs)"
    return shlex.join(["ms2torch", "compare", *sys.orig_argv[1:]])


def _earlier_calls(fault: Fault) -> str:
    if fault.unchecked is None:
        return "No earlier call was affected."
    first, last = fault.unchecked
    calls = f"Call {first}" if first == last else f"Calls {first} to {last}"
    return f"{calls} used it unchecked, and may be wrong."


def report(title: str, log: Log) -> None:
    if log.lacked_memory:
        log.lacked_memory = False
        notices.substitute(
            f"{title} does not fit the device unfused",
            "could not check its fused graph",
            "Check it once with a smaller batch, and pass --verify-fusion never.",
        )
    while log.reported < len(log.faults):
        fault = log.faults[log.reported]
        log.reported += 1
        wrong = f"the fused graph of {title} was wrong at call {fault.call} ({fault.what})"
        advice = f"{_earlier_calls(fault)} To find the layer: {_compare_command()}"
        if options.strict:
            message = f"{wrong}, and --strict allows no substitute.\n{advice}"
            raise located(notices.SubstitutionError, message)
        print(f"ms2torch: {wrong}, so it runs unfused from there. {advice}", file=sys.stderr)
