"""Refuses a request body that is too large, before it is read."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from alerts.limits import MAX_REQUEST_BYTES, MIB
from service.api.problems import problem

_TOO_LARGE = f"the request is over the limit of {MAX_REQUEST_BYTES // MIB} MiB"


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if int(Headers(scope=scope).get("content-length", 0)) > MAX_REQUEST_BYTES:
            return await problem(413, _TOO_LARGE)(scope, receive, send)
        received = 0

        # A chunked body does not say how long it is.
        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_REQUEST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        return await self._app(scope, counted, send)
