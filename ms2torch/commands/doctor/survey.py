"""The versions, devices and compilers that are present, and why any cannot be used."""

import importlib.metadata
import os
import platform
import shutil
import subprocess
from typing import NamedTuple

import torch

from ms2torch.core.hardware import devices

_PACKAGES = ("ms2torch", "torch", "numpy", "triton", "torch-npu")


class Finding(NamedTuple):
    name: str
    is_usable: bool
    #: What it is, or why it cannot be used.
    detail: str


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            continue
    if torch.version.cuda:
        found["CUDA"] = torch.version.cuda
    return found


def present_devices() -> list[Finding]:
    found = []
    for kind in devices.KINDS:
        if reason := devices.why_absent(kind):
            found.append(Finding(kind, False, reason))
        elif kind == "cpu":
            vectors = torch.backends.cpu.get_cpu_capability()
            found.append(
                Finding(kind, True, f"{os.cpu_count()} {platform.machine()} cores, {vectors}")
            )
        else:
            found += [_accelerator(kind, index) for index in range(devices.count(kind))]
    return found


def _accelerator(kind: str, index: int) -> Finding:
    try:
        facts = torch.get_device_module(kind).get_device_properties(index)
    except RuntimeError as error:
        return Finding(f"{kind}:{index}", False, str(error).strip().partition("\n")[0])
    return Finding(f"{kind}:{index}", True, f"{facts.name}, {facts.total_memory / 2**30:.0f} GiB")


def compilers() -> list[Finding]:
    """Inductor needs C++ for a CPU, and for a GPU both Triton and the C compiler that it calls."""
    found = [_program("C++", os.environ.get("CXX", "clang++" if _is_macos() else "g++"), "CXX")]
    if devices.count("cuda"):
        found += [_triton(), _program("C", os.environ.get("CC", "gcc"), "CC")]
    if devices.count("npu"):
        has_it = hasattr(importlib.import_module("torch_npu"), "dynamo")
        found.append(Finding("TorchAir", has_it, f"torch-npu {'has' if has_it else 'lacks'} it"))
    return found


def _is_macos() -> bool:
    return platform.system() == "Darwin"


def _program(name: str, command: str, variable: str) -> Finding:
    path = shutil.which(command)
    if path is None:
        return Finding(name, False, f"there is no {command}; install it, or set {variable}")
    done = subprocess.run([path, "--version"], capture_output=True, text=True)
    line = (done.stdout or done.stderr).strip().partition("\n")[0]
    return Finding(name, done.returncode == 0, line or f"{command} --version failed")


def _triton() -> Finding:
    version = versions().get("triton")
    if version is None:
        return Finding("Triton", False, "triton is not installed")
    if torch.cuda.get_device_capability() < (7, 0):
        return Finding("Triton", False, "it needs a GPU of compute capability 7.0 or later")
    return Finding("Triton", True, version)
