"""The libraries of the `data`, `audio`, `text` and `video` extras, imported when first used."""

import importlib
from types import ModuleType
from typing import Any

from ms2torch.core.errors import located


class _OnDemand:
    def __init__(self, module: str, title: str, extra: str = "data") -> None:
        self._module, self._title, self._extra = module, title, extra

    def load(self) -> ModuleType:
        try:
            return importlib.import_module(self._module)
        except ImportError as error:
            raise located(
                ImportError,
                f"this transform needs {self._title}, which cannot be imported: {error}.\n"
                f"Install it with: pip install 'ms2torch[{self._extra}]'",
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
signal: Any = _OnDemand("scipy.signal", "SciPy", "audio")
sparse: Any = _OnDemand("scipy.sparse", "SciPy", "audio")
sparse_linalg: Any = _OnDemand("scipy.sparse.linalg", "SciPy", "audio")
regex: Any = _OnDemand("regex", "regex", "text")
scripts: Any = _OnDemand("fontTools.unicodedata", "fontTools", "text")
sentencepiece: Any = _OnDemand("sentencepiece", "SentencePiece", "text")
av: Any = _OnDemand("av", "PyAV", "video")
