"""`ms2torch doctor`: what this machine has, and whether ms2torch gives right numbers on it."""

from ms2torch.commands.doctor.report import examine, run_check

__all__ = ["examine", "run_check"]
