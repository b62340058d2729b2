import http.client
import mimetypes
import socket
import threading
from urllib.parse import unquote

import pytest
import uvicorn

from string_runtime.site.serve import SiteApp


class Hosted:
    """An ASGI application on loopback. `get` sends its path exactly as it is spelled."""

    def __init__(self, app):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        config = uvicorn.Config(app, lifespan="off", ws="none", log_config=None)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],))
        self._thread.start()

    def get(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode(errors="replace")
        connection.close()
        return response

    def close(self):
        self._server.should_exit = True
        self._thread.join()
        self._listener.close()


@pytest.fixture
def host():
    started = []
    yield lambda app: started.append(Hosted(app)) or started[-1]
    for each in started:
        each.close()


@pytest.fixture
def write(agent):
    """Writes files into the folder `site` of the workspace."""

    def write(files):
        for name, text in files.items():
            agent.write(f"site/{name}", text)
        return agent.workspace / "site"

    return write


@pytest.fixture
def serve(write, host):
    return lambda files: host(SiteApp(write(files)))


@pytest.fixture
def static_host(agent, server):
    """Serves the workspace's `dist` under /docs/, as a host that knows nothing of SFMD would.

    Like GitHub Pages, it answers a missing address there with `404.html`.
    """

    def answer(request):
        path = unquote(request.path.partition("?")[0])
        file = agent.workspace / "dist" / path.removeprefix("/docs/")
        file = file / "index.html" if path.endswith("/") else file
        if not path.startswith("/docs/"):
            return 404, {}, ""
        if not file.is_file():
            page = (agent.workspace / "dist/404.html").read_bytes()
            return 404, {"Content-Type": "text/html"}, page
        media = mimetypes.guess_type(file)[0] or "application/octet-stream"
        return 200, {"Content-Type": media}, file.read_bytes()

    server.route("*", answer)
    return f"{server.url}/docs/"
