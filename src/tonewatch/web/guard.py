"""Who may ask, who may change things, and what a browser may do with the answer."""

import base64
import ipaddress
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from fastapi.responses import PlainTextResponse

_HEADERS = {
    # Vega compiles its expressions, and styles its tooltips in place.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_PROXY_HEADERS = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


@dataclass(frozen=True)
class Guard:
    token: str | None = None
    on_loopback: bool = True  # of the address that the server listens on
    read_only: bool = False
    remote_changes: bool = False

    async def __call__(self, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._refusal(request) or await answer(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def why_no_changes(self, request: Request) -> str | None:
        """None if this visitor may set things up."""
        if self.read_only:
            return "This is a read-only view."
        if self.remote_changes or (self.on_loopback and _is_direct(request)):
            return None
        return (
            "Changes can be made only on a server that listens on loopback, without a proxy. "
            "To allow them from here, start it with a token and `--allow-remote-changes`."
        )

    def check_change(self, request: Request) -> None:
        if reason := self.why_no_changes(request):
            raise HTTPException(403, reason)
        # Other sites were refused already. A browser that names no origin at all might be acting for one.
        if not {"origin", "sec-fetch-site"} & set(request.headers):
            raise HTTPException(403, "A change must come from one of the dashboard's own forms.")

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        if self.token and not secrets.compare_digest(_offered(headers.get("authorization", "")), self.token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="Tonewatch", charset="UTF-8"'}
            return PlainTextResponse("Give the token as the password, or as a bearer token.", 401, challenge)
        # Another site can point its own name at this machine, but cannot choose the Host header.
        is_for_this_machine = self.on_loopback and not (self.token or self.read_only)
        if is_for_this_machine and not is_loopback(_host_name(headers.get("host", ""))):
            return PlainTextResponse("Without --token or --read-only, this server answers only as localhost.", 400)
        # Another site may link to a page, but not set the models working from its own.
        follows_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        if not _is_from_this_site(request) and not follows_link:
            return PlainTextResponse("Requests from other sites are refused.", 403)
        return None


def _is_direct(request: Request) -> bool:
    """Behind a proxy, every visitor seems to be on this machine. No browser speaks HTTP/1.0, but nginx does."""
    is_proxied = bool(_PROXY_HEADERS & set(request.headers)) or request.scope["http_version"] == "1.0"
    return not is_proxied and is_loopback(_host_name(request.headers.get("host", "")))


def _is_from_this_site(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    origin = request.headers.get("origin", "")
    return origin != "null" and origin.partition("://")[2] in ("", request.headers.get("host"))


def _host_name(header: str) -> str:
    with suppress(ValueError):
        address = urlsplit(f"//{header}")
        if address.netloc == header and address.username is None:
            return address.hostname or ""
    return ""


def _offered(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""
