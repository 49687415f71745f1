"""Marks and leak checks for Python programs. Tracing itself needs no import."""

from ._calls import InconclusiveError, LeakError, check
from ._install import get_include
from ._shim import is_traced, mark

__all__ = ["InconclusiveError", "LeakError", "check", "get_include", "is_traced", "mark"]
