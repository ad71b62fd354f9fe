"""Refuses a query parameter that a route would otherwise ignore."""

from starlette.exceptions import HTTPException
from starlette.requests import Request

from monitor.text import quoted, suggestion


def check_parameters(request: Request, *known: str) -> None:
    for key in request.query_params if request.scope["query_string"] else ():
        if key not in known:
            fix = suggestion(key, known) if known else "this route takes none"
            raise HTTPException(400, f"there is no parameter {quoted(key)}; {fix}")


def check_given_once(request: Request) -> None:
    """Only the last of several values would be read."""
    for key in request.query_params:
        if len(request.query_params.getlist(key)) > 1:
            raise HTTPException(400, f"the parameter {quoted(key)} is repeated; give it once")
