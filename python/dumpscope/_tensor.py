"""A tensor whose elements are read on demand."""

from __future__ import annotations

import functools
import json
import math
import operator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from . import _native, schema
from ._decoding import decode_object
from .errors import InvalidSliceError


class Tensor(NDArrayOperatorsMixin):
    """A read-only tensor in host layout.

    Indexing reads only the selected elements into a new NumPy array. Every other use as an
    array, such as `a - b`, `a.max()` or `numpy.isnan(a)`, reads the whole tensor each time.

    Attributes:
        shape: The shape on the host.
        dtype: The dtype of the arrays. It is float32 for bfloat16 and for 8-bit floats.
        stored_dtype: The name of the dtype in the file.
        is_padded: Whether the shape and the elements are the device's, with its padding, because
            the dump has no host shape.
    """

    def __init__(self, native: _native.Tensor) -> None:
        self._native = native
        self.shape: tuple[int, ...] = tuple(native.shape)
        self.dtype: np.dtype[Any] = np.dtype(native.dtype)
        self.stored_dtype: str = native.stored_dtype
        self.is_padded: bool = native.is_padded

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @functools.cached_property
    def row(self) -> schema.TensorRow | None:
        """The tensor's location and indexed statistics. It is None for `read_file`."""
        fields = json.loads(self._native.describe_row())
        return None if fields is None else decode_object(schema.TensorRow, fields)

    def to_numpy(self) -> NDArray[Any]:
        """Reads the whole tensor into a new array."""
        return self._native.read_slice("")

    def __getitem__(self, key: object) -> Any:
        indices = key if isinstance(key, tuple) else (key,)
        array = self._native.read_slice(",".join(map(_format_index, indices)))
        # As in NumPy, one element is a scalar.
        return array[()] if array.ndim == 0 and ... not in indices else array

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a tensor with no dimensions")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.to_numpy())

    def __float__(self) -> float:
        return float(self.to_numpy().item())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a tensor is read from its file, so copy=False is not possible")
        return np.asarray(self.to_numpy(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        outputs = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(output, Tensor) for output in outputs):
            raise TypeError("a tensor is read-only; modify the array of to_numpy() instead")
        arrays = [value.to_numpy() if isinstance(value, Tensor) else value for value in inputs]
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'Tensor' object has no attribute {name!r}")
        # A method that works in place, such as sort(), must fail and not modify a temporary array.
        array = self.to_numpy()
        array.flags.writeable = False
        return getattr(array, name)

    def __repr__(self) -> str:
        row = self.row
        name = "" if row is None else f" {row.readable_name!r} {row.io}.{row.slot}"
        notes = [f"shape {self.shape}", str(self.dtype)]
        if self.stored_dtype != self.dtype.name:
            notes.append(f"stored as {self.stored_dtype}")
        if self.is_padded:
            notes.append("padded")
        return f"<dumpscope.Tensor{name}: {', '.join(notes)}; index it or call to_numpy()>"


def _format_index(index: Any) -> str:
    if index is ...:
        return "..."
    if isinstance(index, slice):
        bounds = (index.start, index.stop, index.step)
        return ":".join("" if bound is None else _format_integer(bound) for bound in bounds)
    return _format_integer(index)


def _format_integer(index: Any) -> str:
    is_integer = isinstance(index, (int, np.integer)) and not isinstance(index, bool)
    if not is_integer:
        raise InvalidSliceError(
            f"an index must be an integer, a slice or ..., got {type(index).__name__}; "
            "for other indices, index the array of to_numpy()"
        )
    return str(operator.index(index))
