"""Decides who may read, who may see personal data, and who may write."""

import hmac
import logging
import re
import socket
import time
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from monitor.config.schema import Config
from monitor.config.values import is_loopback
from monitor.text import quoted

log = logging.getLogger(__name__)

SESSION_SECONDS = 12 * 3600

_PRIVATE_NAMES = "*.svc", "*.cluster.local", "*.internal"  # nobody can register these


def check_read(request: Request, config: Config) -> None:
    if config.auth.protect_reads:
        check_read_of_cases(request, config)
    elif config.auth.allowed_hosts is not None or not _is_signed_in(request, config):
        _check_host(request, config)


def check_read_of_cases(request: Request, config: Config) -> None:
    if config.auth.allowed_hosts is not None or not config.auth.token:
        _check_host(request, config)
    if not may_see_personal_data(request, config):
        raise _needs_token()


def may_see_personal_data(request: Request, config: Config) -> bool:
    return not config.auth.token or _is_signed_in(request, config)


def sign_in(request: Request, config: Config) -> Response:
    """Answers the token with a cookie that allows reads, and no writes."""
    if not ((token := config.auth.token) and _has_token(request, token)):
        raise _needs_token()
    response, until = Response(status_code=204), str(int(time.time()) + SESSION_SECONDS)
    response.set_cookie(
        _cookie_name(token),
        f"{until}.{_signature(token, until)}",
        max_age=SESSION_SECONDS,
        path=None,  # the browser then takes the page's own folder, whatever a proxy puts in front
        secure=request.headers.get("origin", "").startswith("https:"),
        httponly=True,
        samesite="strict",
    )
    return response


def check_write(request: Request, config: Config) -> None:
    _check_origin(request)
    if config.auth.token:
        if not _has_token(request, config.auth.token):
            raise _needs_token()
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
    """Against DNS rebinding, which needs a public name: an address in the header is always safe."""
    name = re.sub(r"\.?(:\d+)?$", "", request.headers.get("host", "").lower())
    if name.startswith("[") or re.fullmatch(r"\d+(\.\d+){3}|", name):
        return
    allowed = ["localhost", "*.localhost", urlsplit(config.page_url).hostname or ""]
    if config.auth.allowed_hosts is not None:
        allowed += config.auth.allowed_hosts
    elif "." not in name:
        return
    else:
        allowed += [*_PRIVATE_NAMES, socket.gethostname().lower(), config.listen.host.lower()]
    if not any(fnmatchcase(name, pattern) for pattern in allowed):
        _log_first_refusal()
        raise HTTPException(403, f"the host {quoted(name)} is not among `auth.allowed_hosts`")


@lru_cache(1)
def _log_first_refusal() -> None:
    """Prometheus shows only the status of a scrape that failed."""
    log.warning("refused a read for its `Host`; list this monitor's names in `auth.allowed_hosts`")


def _check_origin(request: Request) -> None:
    if (origin := request.headers.get("origin")) and not _is_same_origin(origin, request):
        raise HTTPException(403, "a web page from another origin may not write")


def _needs_token() -> HTTPException:
    message = "send the token as `Authorization: Bearer TOKEN`"
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _is_signed_in(request: Request, config: Config) -> bool:
    if not (token := config.auth.token):
        return False
    if _has_token(request, token):
        return True
    until, _, signature = request.cookies.get(_cookie_name(token), "").partition(".")
    is_signed = hmac.compare_digest(signature.encode(), _signature(token, until).encode())
    return is_signed and int(until) > time.time()


def _cookie_name(token: SecretStr) -> str:
    """Cookies ignore the port, so monitors on one host need different names."""
    return f"classifier-monitor-{_signature(token, '0')[:4]}"


def _signature(token: SecretStr, text: str) -> str:
    return hmac.digest(token.get_secret_value().encode(), text.encode(), "sha256").hex()


def _has_token(request: Request, token: SecretStr | None) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and _matches(given.encode("latin-1"), token)


def _matches(given: bytes, token: SecretStr | None) -> bool:
    secret = token.get_secret_value().strip().encode() if token else b""
    return bool(secret) and hmac.compare_digest(given.strip(), secret)


def _is_same_origin(origin: str, request: Request) -> bool:
    """Matching the Host header is not enough: a page's own name can be pointed at this machine."""
    try:
        parts = urlsplit(origin)
    except ValueError:
        return False
    return parts.netloc == request.headers.get("host") and is_loopback(parts.hostname or "")
