"""The same named arrays in each general-purpose file format."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from .tensors import Array, TensorSet
from .torch_files import Tensor, save_object

Arrays = Mapping[str, Array]


def write_npy_files(directory: Path, arrays: Arrays) -> None:
    for name, values in arrays.items():
        np.save(directory / f"{name}.npy", values)


def write_pt_files(directory: Path, arrays: Arrays) -> None:
    for name, values in arrays.items():
        save_object(Tensor(values), directory / f"{name}.pt")


def write_pt_dictionary(directory: Path, arrays: Arrays) -> None:
    save_object({name: Tensor(values) for name, values in arrays.items()}, directory / "all.pt")


def write_npz(directory: Path, arrays: Mapping[str, Any]) -> None:
    np.savez(directory / "all.npz", **arrays)


def write_deflated_npz(directory: Path, arrays: Mapping[str, Any]) -> None:
    np.savez_compressed(directory / "all.npz", **arrays)


def write_safetensors(directory: Path, arrays: Arrays) -> None:
    safetensors.numpy.save_file(dict(arrays), directory / "all.safetensors")


WRITERS: dict[str, Callable[[Path, Arrays], None]] = {
    "npy": write_npy_files,
    "npz": write_npz,
    "npz-deflated": write_deflated_npz,
    "pt-files": write_pt_files,
    "pt-dictionary": write_pt_dictionary,
    "safetensors": write_safetensors,
}


def write_format(format_name: str, tensor_set: TensorSet, scale: float, directory: Path) -> None:
    directory.mkdir(parents=True)
    arrays = {f"layer_{index}": values for index, values in enumerate(tensor_set.arrays(scale))}
    WRITERS[format_name](directory, arrays)
