"""The aliases that NumPy dropped in 1.24 and 2.0, and that old programs still use."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

BUILTINS = {"bool": bool, "int": int, "float": float, "complex": complex, "object": object}
RENAMED = {
    "str": "str_",
    "long": "int_",
    "bool8": "bool_",
    "float_": "float64",
    "complex_": "complex128",
    "string_": "bytes_",
    "unicode_": "str_",
    "Inf": "inf",
    "Infinity": "inf",
    "NaN": "nan",
    "NAN": "nan",
    "product": "prod",
    "cumproduct": "cumprod",
    "alltrue": "all",
    "round_": "round",
    "sometrue": "any",
    "PINF": "inf",
}


def _add_to(numpy: ModuleType) -> None:
    names = vars(numpy)
    for name, value in {**BUILTINS, **{old: names[new] for old, new in RENAMED.items()}}.items():
        names.setdefault(name, value)

    def in1d(ar1: Any, ar2: Any, *args: Any, **keywords: Any) -> Any:
        return numpy.isin(ar1, ar2, *args, **keywords).ravel()

    def asfarray(a: Any, dtype: Any = float) -> Any:
        return numpy.asarray(a, dtype if numpy.issubdtype(dtype, numpy.inexact) else float)

    rebuilt = {"NINF": -numpy.inf, "trapz": names.get("trapezoid"), "in1d": in1d}
    for name, value in {**rebuilt, "asfarray": asfarray}.items():
        names.setdefault(name, value)


class _AfterImport:
    """Waits for NumPy, since programs set variables such as OMP_NUM_THREADS before they load it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "numpy":
            return None
        sys.meta_path.remove(self)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(0, self)
        if spec is not None:
            load = spec.loader.exec_module

            def load_and_add(module: ModuleType) -> None:
                load(module)
                _add_to(module)

            spec.loader.exec_module = load_and_add
        return spec


def restore() -> None:
    if "numpy" in sys.modules:
        _add_to(sys.modules["numpy"])
    else:
        sys.meta_path.insert(0, _AfterImport())
