"""The functions that open a dump or a file."""

from __future__ import annotations

import functools
from pathlib import Path

from . import _native
from ._arguments import StrPath, remove_unset, resolve_dump_path, resolve_optional_path
from ._run import Run
from ._tensor import Tensor


@functools.cache
def _get_engine(index_dir: Path | None, memory: str | int | None) -> _native.Engine:
    """Runs with equal options share one engine, and so its memory limit and its threads."""
    options = remove_unset({"index-dir": index_dir, "memory": memory})
    return _native.Engine([f"--{name}={value}" for name, value in options.items()])


def open(
    path: StrPath, *, index_dir: StrPath | None = None, memory: str | int | None = None
) -> Run:
    """Opens the dump at `path`, and indexes the files that are new or changed.

    Args:
        path: A run, a directory of runs, any directory inside a run, an archive or a file.
        index_dir: Where to keep the index. The default is that of the `dumpscope` command.
        memory: The limit for caches, in bytes or as in "8GiB". The default is the command's.
    """
    return Run(_get_engine(resolve_optional_path(index_dir), memory), resolve_dump_path(path))


def read_file(path: StrPath, tensor: str | None = None) -> Tensor:
    """Opens a tensor file of any supported format, without an index.

    Args:
        path: The file.
        tensor: In a file with several tensors, the name of one, or a slot such as "input.1".
    """
    return Tensor(_get_engine(None, None).open_file(resolve_dump_path(path), tensor))


def unpack_demo() -> Path:
    """Returns the directory of the recorded runs healthy, multi-rank, nan and perturbed."""
    return _get_engine(None, None).unpack_demo()
