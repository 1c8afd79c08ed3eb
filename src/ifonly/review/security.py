"""Keeps other users of the machine, and other sites in the browser, out of the review."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LARGEST_BODY = 2**24
_LOOPBACK = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class LoopbackGuard:
    """Lets a request through if its path starts with the token, and its Host and Origin are ours.

    The token is in the path and not in a cookie, which the browser would also send to every other
    port of this machine. Any port may be named in Host, so that an SSH tunnel works.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope)
        app = self._app if refusal is None else PlainTextResponse(*refusal)
        await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[str, int] | None:
        headers, changes = Headers(scope=scope), scope["method"] not in ("GET", "HEAD")
        host, origin = headers.get("host", ""), headers.get("origin")
        if host.partition(":")[0] not in _LOOPBACK:
            return "The review answers only as 127.0.0.1 or localhost.", 403
        if origin != f"http://{host}" and (origin is not None or changes):
            return "The review takes requests only from its own page.", 403
        if not secrets.compare_digest(scope["path"][1:].partition("/")[0].encode(), self._token):
            return "Open the whole address that 'ifonly review' printed.", 403
        size = headers.get("content-length", "")
        if changes and ("transfer-encoding" in headers or not size.isdecimal()):
            return "The request does not state its length.", 411
        return ("The request is too large.", 413) if changes and int(size) > _LARGEST_BODY else None
