"""Decides who may read and who may write."""

import hmac
import re
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.exceptions import HTTPException
from starlette.requests import Request

from monitor.config.schema import Config
from monitor.config.values import is_loopback
from monitor.text import quoted


def check_read(request: Request, config: Config) -> None:
    if config.auth.allowed_hosts is not None:
        _check_host(request, config)
    if config.auth.protect_reads:
        _check_token(request, config.auth.token)


def check_read_of_cases(request: Request, config: Config) -> None:
    """They hold ids, so on loopback they are guarded even without `allowed_hosts`."""
    check_read(request, config)
    if is_loopback(config.listen.host) and not _has_token(request, config.auth.token):
        _check_host(request, config)


def check_write(request: Request, config: Config) -> None:
    _check_origin(request)
    if config.auth.token:
        _check_token(request, config.auth.token)
    elif not writes_are_open(config):
        fix = "set `auth.token`, or `auth.allow_anonymous_writes: true`"
        raise HTTPException(403, f"on an address other than loopback, writing needs a token; {fix}")


def check_kserve(request: Request, config: Config) -> None:
    """The logger sends no header of the user's choosing, only its URL as it was given."""
    auth = config.auth
    _check_origin(request)
    if not auth.kserve_token:
        if not auth.allow_anonymous_writes:
            check_write(request, config)
    elif not (
        _matches(request.query_params.get("token", "").encode(), auth.kserve_token)
        or _has_token(request, auth.kserve_token)
        or _has_token(request, auth.token)
    ):
        raise HTTPException(401, "add `?token=` and the `auth.kserve_token` to the logger's URL")


def writes_are_open(config: Config) -> bool:
    return config.auth.allow_anonymous_writes or is_loopback(config.listen.host)


def _check_host(request: Request, config: Config) -> None:
    """Against DNS rebinding, which needs a name: an address in the header is always safe."""
    name = re.sub(r"\.?(:\d+)?$", "", request.headers.get("host", "").lower())
    is_address = name.startswith("[") or re.fullmatch(r"\d+(\.\d+){3}|", name)
    allowed = ["localhost", "*.localhost", *(config.auth.allowed_hosts or ())]
    if not (is_address or any(fnmatchcase(name, pattern) for pattern in allowed)):
        raise HTTPException(403, f"the host {quoted(name)} is not among `auth.allowed_hosts`")


def _check_origin(request: Request) -> None:
    if (origin := request.headers.get("origin")) and not _is_own(origin, request):
        raise HTTPException(403, "a web page from another origin may not write")


def _check_token(request: Request, token: SecretStr | None) -> None:
    if not _has_token(request, token):
        message = "send the token as `Authorization: Bearer TOKEN`"
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _has_token(request: Request, token: SecretStr | None) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and _matches(given.encode("latin-1"), token)


def _matches(given: bytes, token: SecretStr | None) -> bool:
    secret = token.get_secret_value().strip().encode() if token else b""
    return bool(secret) and hmac.compare_digest(given.strip(), secret)


def _is_own(origin: str, request: Request) -> bool:
    """Matching the Host header is not enough: a page's own name can be pointed at this machine."""
    try:
        parts = urlsplit(origin)
    except ValueError:
        return False
    return parts.netloc == request.headers.get("host") and is_loopback(parts.hostname or "")
