"""Runs that hold tensors."""

import io
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import START_US, iteration_dir, operator

Array = NDArray[Any]
NOISE = 1e-3


@dataclass(frozen=True)
class TensorSet:
    title: str
    files: int
    # With none, sizes are spread as in a ResNet-50 step, and half the values are zero.
    shape: tuple[int, int] | None
    dtype: str

    def arrays(self, scale: float, noise: float = 0.0) -> Iterator[Array]:
        signal, jitter = np.random.default_rng(1), np.random.default_rng(2)
        for _ in range(int(self.files * scale) // 2 * 2):
            shape = self.shape or (int(min(signal.lognormal(6.3, 5), 2.4e6)) + 1,)
            values = signal.standard_normal(shape, dtype=np.float32)
            if noise:
                values *= 1 + noise * jitter.standard_normal(shape, dtype=np.float32)
            yield convert_values(values if self.shape else values.clip(min=0), self.dtype)


def convert_values(values: Array, dtype: str) -> Array:
    """numpy has no bfloat16, so that becomes the two raw bytes that `ml_dtypes` saves."""
    if dtype == "bfloat16":
        return (values.view(np.uint32) >> 16).astype(np.uint16).view("V2")
    return values.astype(dtype)


SETS = {
    "small": TensorSet("50,000 files of 4 KiB", 50_000, (32, 32), "float32"),
    "float32": TensorSet("1 GB of float32", 64, (2048, 2048), "float32"),
    "float16": TensorSet("1 GB of float16", 64, (2048, 4096), "float16"),
    "bfloat16": TensorSet("1 GB of bfloat16", 64, (2048, 4096), "bfloat16"),
    "mixed": TensorSet("3,600 files of mixed size", 3_600, None, "float32"),
}


def call_name(call: int) -> str:
    return "{}.{}.0.0.{}".format(*operator(call), START_US + call)


def npy_name(index: int, dtype: str) -> str:
    """Each operator has one input and one output."""
    return f"{call_name(index // 2)}.{('input', 'output')[index % 2]}.0.DefaultFormat.{dtype}.npy"


def write_npy(run: Path, arrays: Iterator[Array]) -> None:
    directory = iteration_dir(run)
    for index, values in enumerate(arrays):
        dtype = "bfloat16" if values.dtype.kind == "V" else values.dtype.name
        np.save(directory / npy_name(index, dtype), values)


def write_chain(run: Path, files: int, scope: str, noise: float = 0.0) -> None:
    """One step in which each call reads the previous output. `scope` is part of every name."""
    signal, jitter = np.random.default_rng(6), np.random.default_rng(7)
    directory = iteration_dir(run)
    values = signal.standard_normal((8, 8), dtype=np.float32)
    # `np.save` would take most of the time, to format the same header for each file.
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(values))
    for index in range(files // 2 * 2):
        if index % 2:
            values = signal.standard_normal((8, 8), dtype=np.float32)
            values *= 1 + noise * jitter.standard_normal((8, 8), dtype=np.float32)
        path = directory / npy_name(index, "float32").replace("Block", scope)
        path.write_bytes(header.getvalue() + values.tobytes())


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def write_containers(run: Path, arrays: Iterator[Array]) -> None:
    """The tensors of `write_npy` as Ascend containers, one for each operator."""

    def describe(values: Array, size_field: int) -> bytes:
        dtype, plain_format = {"float32": 1, "float16": 2}[values.dtype.name], 2
        shape = field(1, b"".join(map(varint, values.shape)))
        parts = [(1, dtype), (2, plain_format), (size_field, values.nbytes)]
        return b"".join(field(*part) for part in parts) + field(3, shape)

    directory = iteration_dir(run)
    for call, (given, made) in enumerate(zip(arrays, arrays, strict=True)):
        header = field(1, b"2.0") + field(3, describe(made, 6)) + field(4, describe(given, 5))
        content = [struct.pack("<Q", len(header)), header, given.tobytes(), made.tobytes()]
        (directory / call_name(call)).write_bytes(b"".join(content))


def write_many(run: Path, files: int) -> None:
    """Tiny tensors, 10,000 to an iteration, on 4 ranks."""
    content = io.BytesIO()
    np.save(content, np.arange(16, dtype=np.float32))
    names = [npy_name(index, "float32") for index in range(10_000)]
    for step in range(max(1, files // len(names))):
        directory = iteration_dir(run, *divmod(step, 4))
        for name in names:
            (directory / name).write_bytes(content.getvalue())


def write_huge(run: Path, planes: int) -> None:
    """One float32 tensor of `planes` by 1024 by 1024."""
    plane = np.random.default_rng(4).standard_normal((1024, 1024), dtype=np.float32)
    header = {"descr": "<f4", "fortran_order": False, "shape": (planes, *plane.shape)}
    with (iteration_dir(run) / npy_name(1, "float32")).open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for number in range(planes):
            file.write((plane + number).tobytes())


def write_dump_json(run: Path, calls: int) -> Path:
    """An msprobe report, with three tensors and a flag in each call."""
    rng = np.random.default_rng(5)

    def tensor() -> dict[str, object]:
        high, low, mean, norm = rng.lognormal(1, 2, 4).tolist()
        about = {"type": "mindspore.Tensor", "dtype": "Float32", "shape": [32, 1024]}
        return {**about, "Max": high, "Min": -low, "Mean": mean, "Norm": norm}

    data = {
        f"Primitive.op.{operator(call)[0]}.{call // 8}.forward": {
            "input_args": [tensor(), tensor(), {"type": "bool", "value": False}],
            "input_kwargs": {},
            "output": [tensor()],
        }
        for call in range(calls)
    }
    path = run / "step0" / "rank0" / "dump.json"
    path.parent.mkdir(parents=True)
    dump = {"task": "statistics", "level": "L1", "framework": "mindspore", "data": data}
    path.write_text(json.dumps(dump, indent=1))
    return path
