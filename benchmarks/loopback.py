"""A loopback server that adds little to a timing."""

import re
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


@contextmanager
def serving(bodies: Mapping[str, bytes], media: str = "text/html; charset=utf-8") -> Iterator[str]:
    """Its URL. `bodies` are by path. It sends no ETag, so none is cached."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def do_GET(self) -> None:
            body = bodies.get(self.path.partition("?")[0], b"")
            status = "200 OK" if body else "404 Not Found"
            head = f"Content-Type: {media}\r\nContent-Length: {len(body)}"
            self.wfile.write(f"HTTP/1.1 {status}\r\n{head}\r\n\r\n".encode() + body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def serving_folder(folder: Path) -> Iterator[str]:
    """Its URL. The server is another process, so that it holds up no client in this one."""
    command = [sys.executable, "-u", "-m", "http.server", "0", "-b", "127.0.0.1", "-d", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield re.findall(r"http://[\d.:]+", server.stdout.readline().decode())[0]
        finally:
            server.terminate()
