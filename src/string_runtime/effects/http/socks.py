"""Connections through a SOCKS proxy. The proxy looks up names, as it alone may know them."""

from typing import Any

from aiohttp.connector import Connection
from aiohttp_socks import (
    ProxyConnectionError,
    ProxyConnector,
    ProxyError,
    ProxyTimeoutError,
    ProxyType,
)
from yarl import URL

from string_runtime.errors import LoadError

_USUAL_PORT = 1080


class SocksConnector(ProxyConnector):
    @classmethod
    def through(cls, proxy: URL) -> "SocksConnector":
        return cls(
            proxy_type=ProxyType.SOCKS4 if "4" in proxy.scheme else ProxyType.SOCKS5,
            host=proxy.host or "",
            port=proxy.port or _USUAL_PORT,
            username=proxy.user,
            password=proxy.password,
            rdns=proxy.scheme != "socks4",
            limit=0,
        )

    async def connect(self, *arguments: Any, **named: Any) -> Connection:
        try:
            return await super().connect(*arguments, **named)
        except (ProxyConnectionError, ProxyTimeoutError):
            raise LoadError("Cannot reach the SOCKS proxy that the environment names.") from None
        except (ProxyError, EOFError) as error:
            raise LoadError(f"The SOCKS proxy refused to connect: {error}.") from None
