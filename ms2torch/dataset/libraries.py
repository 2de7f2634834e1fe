"""The libraries of the `data` extra, imported when they are first used."""

import importlib
from types import ModuleType
from typing import Any

from ms2torch.core.errors import located


class _OnDemand:
    def __init__(self, module: str, title: str) -> None:
        self._module, self._title = module, title

    def load(self) -> ModuleType:
        try:
            return importlib.import_module(self._module)
        except ImportError as error:
            raise located(
                ImportError,
                f"image transforms need {self._title}, which cannot be imported: {error}.\n"
                "Install it with: pip install 'ms2torch[data]'",
            ) from error

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        vars(self)[name] = value = getattr(self.load(), name)
        return value


cv2: Any = _OnDemand("cv2", "OpenCV")
Image: Any = _OnDemand("PIL.Image", "Pillow")
ImageEnhance: Any = _OnDemand("PIL.ImageEnhance", "Pillow")
ImageOps: Any = _OnDemand("PIL.ImageOps", "Pillow")
