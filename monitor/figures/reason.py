"""Says why figures are undefined."""

from typing import Literal, NamedTuple


class Reason(NamedTuple):
    """A reason has a `kind` if labels that came after their wait would give it too."""

    text: str
    # "coverage": only some kinds of case get a label. "no_label": none has come for a class.
    kind: Literal["coverage", "no_label"] | None = None

    def replacing(self, placeholder: str, text: str) -> "Reason":
        return self._replace(text=self.text.replace(placeholder, text))


def text_of(reason: Reason | None) -> str | None:
    return reason.text if reason else None
