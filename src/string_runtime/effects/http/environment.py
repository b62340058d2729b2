"""The proxy and the certificate authorities that the caller's environment names."""

import ipaddress
import ssl
from collections.abc import Mapping

from yarl import URL

from string_runtime.errors import LoadError

_AUTHORITY_FILES = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")
_SOCKS = ("socks", "socks4", "socks4a", "socks5", "socks5h")
_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")


def proxy_for(url: URL, env: Mapping[str, str]) -> URL | None:
    """Reads `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`, in either case."""
    named = _setting(env, f"{url.scheme}_proxy") or _setting(env, "all_proxy")
    exempt = _setting(env, "no_proxy").replace(",", " ").lower().split() if named else ()
    if not named or any(_covers(entry, url) for entry in exempt):
        return None
    proxy = URL(named if "://" in named else f"http://{named}")
    if proxy.scheme in ("http", "https"):
        return proxy
    # A SOCKS proxy is a tunnel to another machine, whose loopback is not this one's.
    if any(_covers(entry, url) for entry in _LOOPBACK):
        return None
    if proxy.scheme not in _SOCKS:
        raise LoadError(f"The environment names a {proxy.scheme} proxy. HTTP and SOCKS ones work.")
    return proxy


def _setting(env: Mapping[str, str], name: str) -> str:
    return env.get(name) or env.get(name.upper(), "")


def _covers(entry: str, url: URL) -> bool:
    host = (url.raw_host or "").lower()
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        suffix = "." + entry.lstrip("*.")
        return entry == "*" or any(f".{n}".endswith(suffix) for n in (host, f"{host}:{url.port}"))


def named_authorities(env: Mapping[str, str]) -> tuple[str | None, str | None]:
    """A file and a folder of certificates."""
    file = next((env[name] for name in _AUTHORITY_FILES if env.get(name)), None)
    return file, env.get("SSL_CERT_DIR") or None


def load_authorities(file: str | None, folder: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if file or folder:
        try:
            context.load_verify_locations(file, folder)
        except OSError as error:
            raise LoadError(f"Cannot read the certificates in {file or folder}.") from error
    return context
