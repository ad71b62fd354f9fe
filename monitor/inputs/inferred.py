"""What earlier rows of a source have shown settles the doubts about later ones."""

from monitor.events.records import Record


class InferredFormat(Record):
    """How a source writes dates and numbers, as far as its rows have shown."""

    date_order: str | None = None
    counts_seconds: bool = False  # it has a numeric time that can only be an epoch
    decimal_comma: bool = False
    decimal_point: bool = True  # as JSON and typed columns have; a table must show it
