"""Finds where a MindSpore or PyTorch training run went wrong, from its tensor dump.

>>> import dumpscope
>>> run = dumpscope.open(dumpscope.unpack_demo() / "nan")
>>> run.diagnose().origin.op_type
'Exp'
"""

import importlib
from typing import TYPE_CHECKING

from . import _native
from .errors import (
    DumpNotFoundError,
    DumpscopeError,
    InvalidArgumentError,
    InvalidSliceError,
    TensorNotFoundError,
    UnreadableFileError,
    UnreadableFileWarning,
)

__version__ = _native.VERSION
__all__ = [
    "CheckReport",
    "Comparison",
    "Diagnosis",
    "DumpNotFoundError",
    "DumpscopeError",
    "InvalidArgumentError",
    "InvalidSliceError",
    "Run",
    "Statistics",
    "Tensor",
    "TensorNotFoundError",
    "UnreadableFileError",
    "UnreadableFileWarning",
    "Verification",
    "open",
    "read_file",
    "unpack_demo",
]

if TYPE_CHECKING:
    from . import schema as schema
    from ._opening import open, read_file, unpack_demo
    from ._reports import CheckReport, Comparison, Diagnosis, Verification
    from ._run import Run
    from ._statistics import Statistics
    from ._tensor import Tensor
else:
    # These are imported on first use, so that the `dumpscope` command starts without NumPy.
    _LAZY_MODULES = ("._opening", "._reports", "._run", "._statistics", "._tensor")

    def __getattr__(name: str) -> object:
        if name == "schema":
            return importlib.import_module(".schema", __name__)
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (importlib.import_module(module, __name__) for module in _LAZY_MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__", "schema"]
