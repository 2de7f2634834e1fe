"""How the C++ kernels that Inductor writes are compiled. It needs Inductor's private APIs.

Inductor makes a library of each kernel, after six trial builds and a precompiled header. Nearly all
of that time goes to reading torch's headers, so we make one library of many kernels.
"""

import contextlib
import importlib.util
import itertools
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import ModuleType
from typing import Any

import torch

#: With this much source, a library takes about as long again as its headers.
_LIBRARY_BYTES = 200_000
#: Precompiling the headers takes as long as it saves in this many builds.
_BUILDS_WITHOUT_HEADER = 5
_INCLUDE = re.compile(r"^#include .*$", re.MULTILINE)
_builds = itertools.count()


def _joined(sources: list[str]) -> str:
    """Each is a Python module named `kernel`. All but the first get their place added to that."""
    parts = [*dict.fromkeys(line for source in sources for line in _INCLUDE.findall(source))]
    for place, source in enumerate(sources):
        parts += [
            f"#define kernel kernel{place or ''}",
            f"#define PyInit_kernel PyInit_kernel{place or ''}",
            f"namespace part{place} {{\n{_INCLUDE.sub('', source)}\n}}",
            "#undef kernel\n#undef PyInit_kernel",
        ]
    return "\n".join(parts)


def _module_at(place: int, library: Callable[[], ModuleType]) -> ModuleType:
    first = library()
    if not place:
        return first
    spec: Any = importlib.util.spec_from_file_location(f"{first.key}.kernel{place}", first.__file__)
    return importlib.util.module_from_spec(spec)


class _Batch:
    """Collects kernels until the first of them is needed."""

    def __init__(self, start_build: Callable[..., Callable[[], ModuleType]]) -> None:
        self._start_build = start_build
        self._waiting: dict[str, Callable[..., Any]] = {}
        self._modules: dict[str, Callable[[], ModuleType]] = {}

    def add(self, source: str, *args: object, **named: object) -> Callable[[], ModuleType]:
        if source not in self._modules:
            self._waiting[source] = lambda code: self._start_build(code, *args, **named)
            if sum(map(len, self._waiting)) > _LIBRARY_BYTES:
                self._start()
        return partial(self._module, source)

    def _module(self, source: str) -> ModuleType:
        if self._waiting:
            self._start()
        return self._modules[source]()

    def _start(self) -> None:
        sources, self._waiting = self._waiting, {}
        library = next(iter(sources.values()))(_joined([*sources]))
        for place, source in enumerate(sources):
            self._modules[source] = cache(partial(_module_at, place, library))


@cache
def _vector_sets() -> list[Any] | None:
    """The sets that torch's own kernels use here, the widest first. They need no trial build."""
    from torch._inductor.cpu_vec_isa import VecAVX2, VecAVX512

    kinds = {"AVX512": (VecAVX512, VecAVX2), "AVX2": (VecAVX2,)}
    found = kinds.get(torch.backends.cpu.get_cpu_capability())
    if found is None or sys.platform != "linux":
        return None
    return [type(kind.__name__, (kind,), {"__bool__": lambda _: True})() for kind in found]


@contextlib.contextmanager
def compiling_together() -> Iterator[None]:
    from unittest import mock

    from torch._inductor import config, cpu_vec_isa
    from torch._inductor.codecache import CppPythonBindingsCodeCache as Libraries

    plain = Libraries.load_async.__func__  # type: ignore[attr-defined]
    has_header = next(_builds) >= _BUILDS_WITHOUT_HEADER and config.cpp_cache_precompile_headers

    def start_build(source: str, *args: object, **named: Any) -> Any:
        named["extra_flags"] = (*named.get("extra_flags", ()), "-w")
        with config.patch(cpp_cache_precompile_headers=has_header):
            return plain(Libraries, source, *args, **named)

    def load_async(kind: type, *args: Any, **named: Any) -> Any:
        return batch.add(*args, **named) if kind is Libraries else plain(kind, *args, **named)

    batch = _Batch(start_build)
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(Libraries, "load_async", classmethod(load_async)))
        if _vector_sets() is not None:
            stack.enter_context(mock.patch.object(cpu_vec_isa, "valid_vec_isa_list", _vector_sets))
        yield
