"""Stored records as plain dicts."""

from typing import Any

import msgspec

Plain = dict[str, Any]


def fields(record: Plain, names: str) -> list[Any]:
    """The values of these fields, which must be all that it has."""
    if record.keys() != set(names.split()):
        raise msgspec.ValidationError(f"expected the fields {names}, got {' '.join(record)}")
    return [record[name] for name in names.split()]


def renamed(record: Plain, **old_names: str) -> Plain:
    """The record with each new name in place of its old one."""
    new_names = {old: new for new, old in old_names.items()}
    if missing := new_names.keys() - record.keys():
        raise msgspec.ValidationError(f"expected the field {min(missing)}, got {' '.join(record)}")
    return {new_names.get(name, name): value for name, value in record.items()}
