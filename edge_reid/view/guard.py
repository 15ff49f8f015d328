"""Who may ask: no other site that is open in the user's browser, and off loopback only a token."""

import ipaddress
import secrets

from aiohttp import web

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def check(request: web.Request, token: str | None) -> None:
    """Raise unless the request may use the API."""
    headers = request.headers
    other_site = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if other_site or headers.get("Origin", f"//{request.host}").partition("//")[2] != request.host:
        raise web.HTTPForbidden(reason="other sites may not use this API")
    if token:
        given = headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(given, f"Bearer {token}".encode()):
            raise web.HTTPUnauthorized(
                reason="open the address that edgereid run printed, with its token"
            )
    elif not is_loopback(request.url.host):  # someone else's name, pointed at this machine
        raise web.HTTPForbidden(reason="without a token, ask for localhost or 127.0.0.1")
    if request.body_exists and request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(reason="send application/json")
