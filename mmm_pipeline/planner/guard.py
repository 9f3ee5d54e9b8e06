"""Who may ask: the checks on Host, Origin, the password and the size of a request."""

import base64
import os
import secrets
import socket
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..config.listening import USER, is_loopback

ALLOWED_HOSTS = "MMM_ALLOWED_HOSTS"
LARGEST_BODY = 1_000_000

_HEADERS = {
    # The charts are styled by attributes, which count as inline styles.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache, private",
}


class Guard:
    """ASGI middleware. `host` is the address that the server listens on."""

    def __init__(self, app: ASGIApp, host: str, password: str | None) -> None:
        self.app, self.password, self.public = app, password, not is_loopback(host)
        names = os.environ.get(ALLOWED_HOSTS, "").split(",") + [host, socket.gethostname()] * self.public
        self.names = {name.strip().lower() for name in names} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, method: str, headers: Headers) -> Response | None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return PlainTextResponse(
                f"The planner does not go by this name. {ALLOWED_HOSTS} adds names.", 403
            )
        writes = method not in ("GET", "HEAD")
        foreign = headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}")
        if foreign or (writes and headers.get("sec-fetch-site") in ("cross-site", "same-site")):
            return PlainTextResponse("The planner takes no requests from other sites.", 403)
        if self.password and not secrets.compare_digest(_login(headers), f"{USER}:{self.password}".encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="Planner", charset="UTF-8"'}
            return PlainTextResponse(f'Log in as "{USER}".', 401, challenge)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGEST_BODY:
            return PlainTextResponse(f"A request must state its size, of up to {LARGEST_BODY:,} bytes.", 413)
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this machine, and would then count as the same origin."""
        try:
            name = "" if "@" in host else urlsplit(f"//{host}").hostname or ""
            return is_loopback(name) or name in self.names or (self.public and bool(ip_address(name)))
        except ValueError:
            return False


def _login(headers: Headers) -> bytes:
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    try:
        return base64.b64decode(encoded) if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
