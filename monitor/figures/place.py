"""Says which version and which segment a row of a breakdown is of."""

from typing import NamedTuple

from monitor.config.models import BY_VERSION, CROSSED_VALUES, VERSION


class Place(NamedTuple):
    """A part of a model's cases. The whole model has none of the three."""

    version: str | None = None
    field: str | None = None
    segment: str | None = None

    @classmethod
    def of(cls, field: str | None, name: str | None) -> "Place":
        """
        >>> Place.of("*version*region", f"v2{CROSSED_VALUES}eu")
        Place(version='v2', field='region', segment='eu')
        """
        if not field or name is None:
            return cls()
        if field.startswith(BY_VERSION):
            version, _, segment = name.partition(CROSSED_VALUES)
            return cls(version, field.removeprefix(BY_VERSION), segment)
        return cls(name) if field == VERSION else cls(None, field, name)
