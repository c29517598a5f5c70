"""Writes the files of `torch.save` without PyTorch: Python's pickler, with stubs for its names."""

import collections
import io
import pickle
import sys
import types
import zipfile
from pathlib import Path
from typing import Any

from .tensors import Array

STORAGE_CLASSES = {"float32": "FloatStorage", "float16": "HalfStorage", "int64": "LongStorage"}


def get_stub(module_name: str, name: str) -> type:
    """Returns a class that is pickled as the global `module_name.name`."""
    sys.modules.setdefault("torch", types.ModuleType("torch"))
    module = sys.modules.setdefault(module_name, types.ModuleType(module_name))
    stub: type = vars(module).setdefault(name, type(name, (), {"__module__": module_name}))
    return stub


class Storage:
    def __init__(self, values: Array) -> None:
        self.values = values


class Tensor:
    """A contiguous tensor with a storage of its own."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def __reduce__(self) -> tuple[Any, ...]:
        strides = tuple(stride // self.values.itemsize for stride in self.values.strides)
        hooks: dict[int, Any] = collections.OrderedDict()
        arguments = (Storage(self.values), 0, self.values.shape, strides, False, hooks)
        return get_stub("torch._utils", "_rebuild_tensor_v2"), arguments


def save_object(value: object, path: Path) -> None:
    storages: list[Array] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, item: object) -> object:
            if not isinstance(item, Storage):
                return None
            storages.append(item.values)
            storage_class = get_stub("torch", STORAGE_CLASSES[item.values.dtype.name])
            return "storage", storage_class, str(len(storages) - 1), "cpu", item.values.size

    pickled = io.BytesIO()
    Pickler(pickled, protocol=2).dump(value)
    members = {"data.pkl": pickled.getvalue(), "byteorder": b"little", "version": b"3\n"}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(f"{path.stem}/{name}"), content)
        for index, values in enumerate(storages):
            archive.writestr(zipfile.ZipInfo(f"{path.stem}/data/{index}"), values.tobytes())
