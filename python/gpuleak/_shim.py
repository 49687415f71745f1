"""The calls into the preloaded library."""

import ctypes

_mark = getattr(ctypes.CDLL(None), "gpuleak_mark", None)
if _mark is not None:
    _mark.argtypes = [ctypes.c_char_p]
    _mark.restype = None


def is_traced() -> bool:
    """Whether this process was started under gpuleak."""
    return _mark is not None


def mark(label: str = "") -> None:
    """Takes a labelled checkpoint. The first one ends warm-up. Does nothing in an untraced process."""
    if _mark is not None:
        _mark(label.encode(errors="replace"))
