"""Builds the page: a live one that fetches its data, or one file with all of it inside."""

import base64
import gzip
import hashlib
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from string import Template

import msgspec

from monitor.outputs.page.data import saved_data
from monitor.outputs.report import Report

# In the order in which they are joined into one script.
_SCRIPTS = (
    *("dom", "figures", "scores", "charts", "trend", "alerts", "answers", "overview", "metrics"),
    *("segments", "versions", "classes", "predictions", "explorer", "cases", "audit", "health"),
    *("view", "main"),
)


def live_page() -> str:
    source = f"page/plotly.js?v={version('plotly')}"
    return _page(f'<script src="{source}"></script>', "'self'", connect="'self'")


def saved_page(report: Report) -> str:
    """The page unpacks its data and the chart library. As base64, no text can end its element."""
    library = chart_library()
    blocks = {"saved": msgspec.json.encode(saved_data(report)), "library": library.encode()}
    packed = (
        f'<script type="text/plain" id="{name}">'
        f"{base64.b64encode(gzip.compress(block, compresslevel=4, mtime=0)).decode()}</script>"
        for name, block in blocks.items()
    )
    return _page("\n".join(packed), _hash_of(library), connect="data:")


def chart_library() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def _page(library: str, library_source: str, connect: str) -> str:
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {library_source} {_hash_of(script)}; "
        f"connect-src {connect}; img-src data:; base-uri 'none'; form-action 'none'; "
        "style-src 'unsafe-inline'"  # the chart library writes styles
    )
    parts = {"policy": policy, "style": _asset("page.css"), "library": library, "script": script}
    return Template(_asset("page.html")).substitute(parts)


@cache
def _asset(name: str) -> str:
    return (files(__name__) / "assets" / name).read_text("utf-8")


def _hash_of(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
