"""Converts parsed JSON to the classes of `schema`, as their annotations say."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")

_get_field_types: Callable[[type], dict[str, Any]] = functools.cache(get_type_hints)


def decode_object(cls: type[T], fields: dict[str, Any]) -> T:
    field_types = _get_field_types(cls).items()
    return cls(**{name: _decode_value(hint, fields.get(name)) for name, hint in field_types})


def _decode_value(hint: Any, value: Any) -> Any:
    """The JSON omits some empty lists and false values, and has strings for NaN and infinity."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Union:
        return None if value is None else _decode_value(arguments[0], value)
    if origin is list:
        return [_decode_value(arguments[0], item) for item in value or ()]
    if origin is tuple:
        return tuple(map(_decode_value, arguments, value))
    if hint in (float, bool):
        return hint(value)
    if hasattr(hint, "__dataclass_fields__"):
        return decode_object(hint, value)
    return value
