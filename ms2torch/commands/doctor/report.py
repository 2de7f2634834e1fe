"""Gathering the survey and the trials, and saying what they show."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ms2torch.commands.doctor import survey
from ms2torch.commands.doctor.survey import Finding
from ms2torch.core.hardware import devices
from ms2torch.options import options
from ops_map.environment import current_device

#: With the start of Python and of torch, the whole stays under a minute.
SECONDS = 52.0


@dataclass
class Examination:
    versions: dict[str, str]
    devices: list[Finding]
    compilers: list[Finding]
    #: Where the trials ran. Empty if the device that was asked for is absent.
    device: str
    #: Each has a name, an outcome (ok, wrong, failed, unfused or not run), a detail and seconds.
    trials: list[dict[str, Any]]

    @property
    def status(self) -> int:
        return 2 if not self.device else int(any(t["outcome"] != "ok" for t in self.trials))

    def as_json(self) -> str:
        parts = {
            name: [finding._asdict() for finding in getattr(self, name)]
            for name in ("devices", "compilers")
        }
        return json.dumps({"version": 1, "status": self.status, **asdict(self), **parts}, indent=1)

    def __str__(self) -> str:
        lines = [", ".join(f"{name} {version}" for name, version in self.versions.items())]
        for title, findings in (("Devices", self.devices), ("Compilers", self.compilers)):
            lines += ["", title]
            lines += [
                f"  {f.name:9}{'' if f.is_usable else 'unusable: '}{f.detail}" for f in findings
            ]
        if not self.device:
            return "\n".join([*lines, "", "Nothing was run: the device asked for is absent."])
        how = (
            "captured on the CPU, against eager"
            if self.device == "cpu"
            else (f"on {self.device} with TF32 off, against the CPU")
        )
        lines += ["", f"Values and gradients {how}"]
        for outcome in ("ok", "not run"):
            if names := [t["name"] for t in self.trials if t["outcome"] == outcome]:
                first = f"  {outcome:9}"
                lines += textwrap.wrap(
                    ", ".join(names), 100, initial_indent=first, subsequent_indent=" " * 11
                )
        bad = [t for t in self.trials if t["outcome"] not in ("ok", "not run")]
        lines += [f"  {t['outcome']:9}{t['name']}: {t['detail']}" for t in bad]
        good = sum(trial["outcome"] == "ok" for trial in self.trials)
        return "\n".join(
            [*lines, "", f"{good} of {len(self.trials)} trials pass on {self.device}."]
        )


def _trials(device: str, seconds: float) -> list[dict[str, Any]]:
    from ms2torch.commands.doctor import samples, trials

    with tempfile.TemporaryDirectory() as folder:
        path, log = Path(folder, "trials"), Path(folder, "log")
        path.touch()
        words = [sys.executable, "-m", trials.__name__, device, str(path)]
        with (
            log.open("wb") as file,
            subprocess.Popen(words, stdout=file, stderr=file, start_new_session=True) as process,
        ):
            try:
                status = process.wait(seconds)
                last = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
                cause = f"it ended its process with status {status}. {last}"
            except subprocess.TimeoutExpired:
                cause = f"it was stopped after {seconds:.0f} seconds in all. Try --timeout."
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)  # With the compilers that it started.
        found = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    for place, name in enumerate([*samples.FAMILIES, trials.STEP][len(found) :]):
        outcome, detail = ("not run", "") if place else ("failed", cause.strip())
        found.append({"name": name, "outcome": outcome, "detail": detail, "seconds": 0.0})
    return found


def examine(option: str = "auto", seconds: float = SECONDS) -> Examination:
    """Try the device that `option` names, or else the best one present."""
    began = time.monotonic()
    found = survey.versions(), survey.present_devices(), survey.compilers()
    try:
        device = str(devices.named(devices.best_kind() if option == "auto" else option))
    except RuntimeError:
        return Examination(*found, "", [])
    return Examination(*found, device, _trials(device, seconds - (time.monotonic() - began)))


def run_check() -> None:
    """Print what `ms2torch doctor` finds, for the device that the program would use."""
    print(f"MindSpore version: {options.version}, served by ms2torch")
    print(examine(str(current_device())))
