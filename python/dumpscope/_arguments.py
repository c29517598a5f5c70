"""Converts arguments to the forms that the extension module takes."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Union

from .errors import DumpNotFoundError, InvalidArgumentError

StrPath = Union[str, "os.PathLike[str]"]
Strings = Union[str, Iterable[str]]

_INTEGER_ARGUMENTS = {"execution", "graph", "iteration", "layer", "occurrence", "rank", "slot"}


def resolve_path(path: StrPath) -> Path:
    """Returns an absolute path, which stays valid when the working directory changes."""
    return Path(path).expanduser().absolute()


def resolve_dump_path(path: StrPath) -> Path:
    resolved_path = resolve_path(path)
    if not resolved_path.exists():
        raise DumpNotFoundError(f"no such file or directory: {str(resolved_path)!r}")
    return resolved_path


def resolve_optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else resolve_path(path)


def convert_to_list(strings: Strings) -> list[str]:
    return [strings] if isinstance(strings, str) else list(strings)


def remove_unset(arguments: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if value is not None}


def encode_arguments(arguments: Mapping[str, object]) -> str:
    """Returns the JSON of the arguments that are not None."""
    fields = remove_unset(arguments)
    for name in fields.keys() & _INTEGER_ARGUMENTS:
        value = fields[name]
        # NumPy's integers are Integral, but not serialisable.
        if not isinstance(value, Integral) or int(value) < 0:
            raise InvalidArgumentError(f"{name} must be an integer >= 0, got {value!r}")
        fields[name] = int(value)
    return json.dumps(fields)
