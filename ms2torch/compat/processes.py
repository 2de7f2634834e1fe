"""`mindspore.multiprocessing`: Python's own."""

import multiprocessing

__all__ = list(multiprocessing.__all__)
globals().update({name: getattr(multiprocessing, name) for name in __all__})
