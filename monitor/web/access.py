"""Who may read and who may write."""

import hmac
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from monitor.config.schema import Config
from monitor.config.values import is_loopback


def check_read(request: Request, config: Config) -> None:
    if config.auth.protect_reads:
        _check_token(request, config)


def check_write(request: Request, config: Config) -> None:
    if (origin := request.headers.get("origin")) and not _is_own(origin, request):
        raise HTTPException(403, "a web page from another origin may not post events")
    if config.auth.token:
        _check_token(request, config)
    elif not writes_are_open(config):
        fix = "set `auth.token`, or `auth.allow_anonymous_writes: true`"
        raise HTTPException(403, f"on an address other than loopback, writing needs a token; {fix}")


def writes_are_open(config: Config) -> bool:
    return config.auth.allow_anonymous_writes or is_loopback(config.listen.host)


def _check_token(request: Request, config: Config) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    token = config.auth.token.get_secret_value().strip() if config.auth.token else ""
    matches = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    if not (token and matches and scheme.lower() == "bearer"):
        message = "send the token as `Authorization: Bearer TOKEN`"
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _is_own(origin: str, request: Request) -> bool:
    """Matching the Host header is not enough: a page's own name can be pointed at this machine."""
    try:
        parts = urlsplit(origin)
    except ValueError:
        return False
    return parts.netloc == request.headers.get("host") and is_loopback(parts.hostname or "")
