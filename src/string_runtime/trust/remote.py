"""What a document from the web may not do, and which addresses are private."""

import ipaddress
from urllib.parse import urlsplit

from string_runtime.errors import NotAllowed
from string_runtime.trust.effects import Effect, Install, Read, Send, Spawn, Write
from string_runtime.trust.origin import Kind, Origin

_DEFAULT_PORTS = {"http": 80, "https": 443}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def check_remote(effect: Effect, origin: Origin) -> None:
    who = "Fetched content" if origin.kind is Kind.DATA else "A remote page"
    match effect:
        case Spawn():
            raise NotAllowed(
                f"{who} may not run shell commands; an installed copy may.",
                f"/install --local {origin.uri}",
            )
        case Read() | Write() | Install():
            raise NotAllowed(f"{who} may not reach local files; only a path that you type can.")
        case Send(url=url):
            host = urlsplit(url).hostname or ""
            if not may_reach_private(url, origin) and _is_private_literal(host):
                raise private_address_error(host)


def may_reach_private(url: str, origin: Origin) -> bool:
    """False when every address that the URL's host resolves to must be public."""
    return origin.local or (origin.private and same_origin(url, origin.uri))


def private_address_error(host: str) -> NotAllowed:
    return NotAllowed(
        f"Remote content may not reach the private address of {host}; only a URL that you type can."
    )


def same_origin(first: str, second: str) -> bool:
    return web_origin(first) == web_origin(second) != ""


def web_origin(url: str) -> str:
    """`scheme://host:port`, or nothing for anything but a well-formed http(s) URL."""
    try:
        parts = urlsplit(url)
        return f"{parts.scheme}://{parts.hostname}:{parts.port or _DEFAULT_PORTS[parts.scheme]}"
    except (KeyError, ValueError):
        return ""


def is_public(address: str) -> bool:
    """Whether an IP address, including one that wraps an IPv4 address, is on the open internet."""
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    return ip.is_global and not ip.is_multicast


def _is_private_literal(host: str) -> bool:
    try:
        return not is_public(host)
    except ValueError:
        return False
