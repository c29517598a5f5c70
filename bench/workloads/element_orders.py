"""One float32 tensor in each order that a writer uses."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import iteration_dir
from .tensors import Array, call_name, field, npy_name, varint

# The side of a tile, and the length of a block of channels.
BLOCK = 16
FLOAT32_CODE = 1
PLAIN_FORMAT_CODE = 2


@dataclass(frozen=True)
class Layout:
    # Of 128 MiB, or a little less.
    shape: tuple[int, ...]
    # In a container. An npy file has none.
    format_code: int | None


LAYOUTS = {
    "Fortran order": Layout((4096, 8192), None),
    "FRACTAL_Z": Layout((2048, 1792, 3, 3), 4),
    "FRACTAL_NZ": Layout((4096, 8192), 29),
    "NC1HWC0": Layout((32, 320, 56, 56), 3),
}


def create_values(shape: tuple[int, ...], noise: float) -> Array:
    values = np.random.default_rng(1).standard_normal(shape, dtype=np.float32)
    if noise:
        values *= 1 + noise * np.random.default_rng(2).standard_normal(shape, dtype=np.float32)
    return values


def convert_to_device(name: str, values: Array) -> Array:
    first, second, *rest = values.shape
    if name == "NC1HWC0":
        return values.reshape(first, -1, BLOCK, *rest).transpose(0, 1, 3, 4, 2)
    tiles = values.reshape(first // BLOCK, BLOCK, second // BLOCK, BLOCK, -1)
    return tiles.transpose(2, 4, 0, 1, 3).reshape(-1, first // BLOCK, BLOCK, BLOCK)


def write_tensor(run: Path, name: str, noise: float, is_plain: bool) -> None:
    """Writes the tensor of the layout `name` in that layout, or in C order if `is_plain`."""
    values, directory = create_values(LAYOUTS[name].shape, noise), iteration_dir(run)
    code = LAYOUTS[name].format_code
    if code is None:
        stored = values if is_plain else np.asfortranarray(values)
        np.save(directory / npy_name(1, "float32"), stored)
        return
    stored = values if is_plain else convert_to_device(name, values)
    shape, host_shape = (field(1, b"".join(map(varint, x.shape))) for x in (stored, values))
    code = PLAIN_FORMAT_CODE if is_plain else code
    parts = [(1, FLOAT32_CODE), (2, code), (6, stored.nbytes)]
    output = b"".join(field(*part) for part in parts) + field(3, shape) + field(7, host_shape)
    header = field(1, b"2.0") + field(3, output)
    content = [struct.pack("<Q", len(header)), header, stored.tobytes()]
    (directory / call_name(0)).write_bytes(b"".join(content))
