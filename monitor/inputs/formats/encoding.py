"""Bytes in any encoding and with any line ends to UTF-8 with line feeds."""

import codecs
import re
from dataclasses import dataclass

import chardet

_UTF_16, _UTF_32 = ([f"{name}-le", f"{name}-be", name] for name in ("utf-16", "utf-32"))
# The encodings that only the start of a text can show, for each setting that leaves a choice.
_SHOWN_AT_START = {None: ["utf-8-sig", *_UTF_16, *_UTF_32], "utf-16": _UTF_16, "utf-32": _UTF_32}
_START_BYTES = 16
# A byte order mark, a wide character, or too little to say. Four zeros are a hole in a file.
_TELLING_START = re.compile(rb"(?s)\xef\xbb\xbf|\xff\xfe|\xfe\xff|(?!\0{4}).?\0|.{1,2}\Z|\Z")
_AS_WINDOWS_1252 = "monitor.cp1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS_1252, _as_windows_1252)


@dataclass
class Transcoder:
    """Takes a text in any pieces. Its encoding is stated, or shown by its start."""

    encoding: str | None = None  # None is UTF-8, with any other byte taken as Windows-1252
    held: bytes = b""  # part of a character, or too little to detect from
    codec_state: int | None = None  # such as the byte order
    after_return: bool = False
    begun: bool = False

    def feed(self, data: bytes, final: bool) -> bytes:
        data, self.held = self.held + data, b""
        if not self.begun:
            stated = self.encoding and codecs.lookup(self.encoding).name
            if stated in _SHOWN_AT_START and (stated or _TELLING_START.match(data)):
                if len(data) < _START_BYTES and not final:
                    self.held = data
                    return b""
                self.encoding = _detect(data[:_START_BYTES], _SHOWN_AT_START[stated])
            self.begun = True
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


def _detect(sample: bytes, candidates: list[str]) -> str:
    found = chardet.detect(
        sample, include_encodings=candidates, no_match_encoding=None, empty_input_encoding=None
    )
    return found["encoding"] or candidates[0]
