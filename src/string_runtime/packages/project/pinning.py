"""The digest by which a lock pins an app.

It is of the source, never of what an importer writes from it, so it is the same on every machine
and under every release. A checkout may change line ends, so those do not count.
"""

import hashlib
import json
from codecs import BOM_UTF8
from collections.abc import Iterator

from string_runtime.effects.files import FoundFile
from string_runtime.packages.contents import package_files
from string_runtime.packages.importers.hosts import listed_servers, read_config
from string_runtime.packages.importers.importer import Draft, Offer, WrittenPage
from string_runtime.packages.importers.table import GRAPHQL, MCP
from string_runtime.packages.location import SCHEME
from string_runtime.packages.recognise import Fetched
from string_runtime.paths import path_of


def digest(fetched: Fetched, draft: Draft, source: str) -> str:
    """`source` is as the list has it. This blocks while it reads the app's files."""
    # An app that comes with String follows the release, and a server's tools are its own to change.
    is_server = fetched.found.importer is MCP and not draft.part
    if is_server or fetched.location.address.startswith(SCHEME):
        return _digest_of(source.encode())
    parts = sorted((name, _digest_of(content)) for name, content in _contents(fetched, draft))
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _contents(fetched: Fetched, draft: Draft) -> Iterator[tuple[str, bytes | FoundFile]]:
    offer, importer = fetched.offer, fetched.found.importer
    if importer is MCP:
        yield "", _server_settings(offer, draft)
        return
    if importer is GRAPHQL and fetched.answers:
        schema = json.loads(fetched.answers[-1].text(), strict=False).get("data")
        yield "", json.dumps(_in_order(schema)).encode()
        return
    files = draft.files
    if importer and offer.folder:
        files = package_files(offer.gate, offer.folder / draft.part)[0]
    elif importer:
        yield "", offer.data
        yield from (("", data) for data in set(fetched.referred))
    for name, content in files.items():
        # Each person fetches their own copy of these for a project's own app.
        is_fetched = offer.local and "node_modules" in name.split("/")
        if not isinstance(content, WrittenPage) and not is_fetched:
            yield name, content


def _server_settings(offer: Offer, draft: Draft) -> bytes:
    """What a config file says of a server, less its secrets."""
    servers = listed_servers(read_config(offer.data, path_of(offer.uri).name))
    settings = [each.settings for each in servers if each.part == draft.part]
    text = json.dumps(settings, sort_keys=True, default=str)
    # What the file takes from the environment is not in it, though the same letters may be.
    given = {value for name, value in offer.env.items() if f"{name}}}" in text}
    for name, value in draft.secrets.items():
        if value not in given:
            text = text.replace(json.dumps(value)[1:-1], f"${{{name}}}")
    return text.encode()


def _in_order(value: object) -> object:
    """An endpoint may list its types and fields in another order each time."""
    if isinstance(value, dict):
        return sorted((key, _in_order(each)) for key, each in value.items())
    if isinstance(value, list):
        return sorted(map(_in_order, value), key=json.dumps)
    return value


def _digest_of(content: bytes | FoundFile) -> str:
    data = content.body().read() if isinstance(content, FoundFile) else content
    if b"\0" not in data:
        data = data.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
    return hashlib.sha256(data).hexdigest()
