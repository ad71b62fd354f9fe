"""The names and types of stored fields are the format. format_3.txt lists them.

To change one after a release, add a format and its migration. Until then,
`python -m tests.store.test_schema` writes the list again.
"""

from pathlib import Path

import msgspec.inspect as types

from monitor.engine.checkpoint import Checkpoint
from monitor.engine.commands import COMMANDS
from monitor.engine.unused import CONTENTS

LISTED = Path(__file__).with_name("format_3.txt")


def described(kind, found):
    if hasattr(kind, "fields"):
        name = kind.cls.__name__
        if name not in found:
            found[name] = ""
            found[name] = ", ".join(
                f"{f.encode_name} {described(f.type, found)}" for f in kind.fields
            )
        return name
    name = kind.cls.__name__ if isinstance(kind, types.CustomType) else type(kind).__name__
    inner = [
        getattr(kind, key) for key in ("key_type", "value_type", "item_type") if hasattr(kind, key)
    ]
    inner += [*getattr(kind, "item_types", ()), *getattr(kind, "types", ())]
    parts = [described(each, found) for each in inner] or map(
        str, sorted(getattr(kind, "values", ()))
    )
    return f"{name.removesuffix('Type')}[{' '.join(parts)}]".removesuffix("[]")


def schema():
    found = {}
    for kind in types.multi_type_info([Checkpoint, *COMMANDS.values(), *CONTENTS.values()]):
        described(kind, found)
    return "".join(f"{name}: {fields}\n" for name, fields in sorted(found.items()))


def test_the_stored_fields_are_those_of_format_3():
    assert schema() == LISTED.read_text()


if __name__ == "__main__":
    LISTED.write_text(schema())
