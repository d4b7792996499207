"""Refuses a request body that is too large, before it is read."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from alerts.limits import MAX_REQUEST_BYTES, MIB


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        declared, received = int(Headers(scope=scope).get("content-length", 0)), 0

        async def counted() -> Message:
            nonlocal received
            _check(scope, declared)
            message = await receive()
            # A chunked body does not say how long it is.
            received += len(message.get("body", b""))
            _check(scope, received)
            return message

        return await self._app(scope, counted, send)


def _check(scope: Scope, size: int) -> None:
    # FastAPI parses a declared body before it asks who is calling. Records are read raw, after.
    limit = MIB if getattr(scope.get("route"), "body_field", None) else MAX_REQUEST_BYTES
    if size > limit:
        raise HTTPException(413, f"the request is over the limit of {limit // MIB} MiB")
