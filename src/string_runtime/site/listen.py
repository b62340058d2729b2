"""Running a site's application until it is interrupted."""

import socket

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp

from string_runtime.errors import LoadError

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def listen(app: ASGIApp, host: str, port: int) -> None:
    """Prints the address once it accepts connections."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise LoadError(f"Cannot listen on {host}:{port}: {cause}. Try --port 0.") from error
    if host in _LOOPBACK:
        # Keeps out a web page whose own name was made to resolve to this machine.
        app = TrustedHostMiddleware(app, ["127.0.0.1", "localhost", "*.localhost", "[::1]"])
    with listener:
        name = f"[{host}]" if ":" in host else host
        print(f"Serving http://{name}:{listener.getsockname()[1]}/", flush=True)
        config = uvicorn.Config(app, lifespan="off", ws="none", log_level="warning")
        uvicorn.Server(config).run([listener])
