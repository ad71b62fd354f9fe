"""Turns bytes in any encoding, with any line ends, into UTF-8 with line feeds."""

import codecs
import json

from msgspec import field

from monitor.events.records import Record

_START_BYTES = 4  # which show a byte order mark, or the width and byte order of a character
_AS_WINDOWS_1252 = "monitor.cp1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS_1252, _as_windows_1252)


class Transcoder(Record):
    """Decodes a text that arrives in pieces. Its fields are the codec's state between pieces."""

    encoding: str | None = None  # None is UTF-8, with any other byte taken as Windows-1252
    held: bytes = field(default=b"", name="undecoded")  # part of a character
    codec_state: int | None = None  # such as the byte order
    after_return: bool = False
    begun: bool = False

    def feed(self, data: bytes, final: bool) -> bytes:
        data, self.held = self.held + data, b""
        if not self.begun:
            if len(data) < _START_BYTES and not final:
                self.held = data
                return b""
            self.encoding, self.begun = _codec_for(data[:_START_BYTES], self.encoding), True
        if self.encoding or not data.isascii():
            errors = "replace" if self.encoding else _AS_WINDOWS_1252
            decoder = codecs.getincrementaldecoder(self.encoding or "utf-8")(errors)
            if self.codec_state is not None:
                decoder.setstate((b"", self.codec_state))
            data = decoder.decode(data, final).replace("\ufeff", "").encode(errors="replace")
            self.held, self.codec_state = decoder.getstate()
        return self._with_line_feeds(data)

    def _with_line_feeds(self, data: bytes) -> bytes:
        if data and self.after_return:
            data, self.after_return = data.removeprefix(b"\n"), False
        if b"\r" in data:
            self.after_return = data.endswith(b"\r")
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return data


def _codec_for(start: bytes, stated: str | None) -> str | None:
    """The start says which kind of Unicode a text is, where the settings leave that open."""
    shown = json.detect_encoding(start) if any(start) else "utf-8"  # zeros are a hole in a file
    if stated is None:
        return None if shown == "utf-8" else shown
    if (name := codecs.lookup(stated).name) in ("utf-16", "utf-32"):
        return shown if shown.startswith(name) else f"{name}-le"
    return stated
