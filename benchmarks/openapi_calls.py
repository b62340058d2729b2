"""Calls every operation of the catalogue from its `--help` alone, and has `openapi-core` judge it.

Each is called twice: with the flags that it needs, and with all of them.
Every app is installed with `--base-url` on a loopback server. An argument names another list of
services; `-v` prints each refused call.
"""

import asyncio
import base64
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aiohttp import web

from benchmarks import peers
from benchmarks.embedded import Session, session
from benchmarks.measure import print_table
from benchmarks.openapi import CATALOG, listed, operations
from benchmarks.openapi_reader import FILE, arguments
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.parse import parse

FLAGS = ("needed", "all")
# To a bare host, the install would add a description's own base path.
_BASE_PATH = "/base"


class Recorder:
    def __init__(self) -> None:
        self.requests: list[dict[str, Any]] = []

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        body = base64.b64encode(await request.read()).decode()
        line = {"method": request.method, "target": request.raw_path.removeprefix(_BASE_PATH)}
        self.requests.append(line | {"headers": list(request.headers.items()), "body": body})
        return web.json_response({})


def installed(run: Session) -> list[Action]:
    pages = sorted(run.registry.require("api").folder.glob("*.md"))
    return [action for page in pages for action in parse(page.read_bytes()).actions.values()]


def paired(
    actions: list[Action], spec: dict[str, Any], base: str
) -> Iterator[tuple[str, str, str]]:
    """The path, method and action of each operation."""

    def route(url: str) -> str:
        return re.sub(r"\{[^}]*\}|\\|%..|[^\w/{}]", "", url.partition("#")[0])

    found: dict[tuple[str, str], list[Action]] = {}
    for action in actions:
        key = action.verb.lower(), route(action.target.removeprefix(base))
        found.setdefault(key, []).append(action)
    for path, method in operations(spec):
        wanted = re.sub(r"[\W_]", "", spec["paths"][path].get(method, {}).get("operationId", ""))
        alike = found[method, route(path)]
        shape = re.sub(r"\{[^}]*\}", "{}", path)
        alike.sort(
            key=lambda each: (
                re.sub(r"[\W_]", "", each.id) != wanted,
                re.sub(r"\{[^}]*\}", "{}", each.target) != base + shape,
            )
        )
        yield path, method, alike.pop(0).id


async def call(run: Session, id: str, clients: set[str], every: bool) -> tuple[str, str]:
    """The command and its failure, if any. It sets the credentials that an error asks for."""
    help_text = (await run(f"/tool:api.{id} --help{' all' * every}")).content
    for name in re.findall(r"--([\w-]+)", help_text.partition("\n")[0]):
        help_text += "\n" + (await run(f"/tool:api.{id} --help {name}")).content
    command = f"/tool:api.{id} {arguments(help_text, every=every)}"
    reply = await run(command)
    if reply.code == "ENV_REQUIRED":
        # A client id would send the app to the service's own token URL.
        for name in set(re.findall(r"\$(\w+)", reply.content)) - clients:
            await run(f"/set ${name} = stand-in-value", "app:api")
        reply = await run(command)
    return command, "" if reply.ok else f"Not sent: {reply.content.splitlines()[0]}"


async def service(file: Path, recorder: Recorder, base: str, validator: Any) -> list[list[str]]:
    """For each operation, why its call with the needed flags and that with all were refused."""
    sent, outcomes = [], []
    async with session() as run:
        (run.workspace / FILE).write_bytes(b"abc")
        await run(f"/install '{file}' --as api --base-url {base}")
        actions = installed(run)
        ways = (way for action in actions for way in action.auth)
        clients = {each.variables[0] for way in ways for each in way if each.kind == "oauth"}
        for path, method, id in paired(actions, json.loads(file.read_bytes()), base):
            for every in (False, True):
                outcomes.append(await call(run, id, clients, every))
                if not outcomes[-1][1]:
                    sent.append((path, method, recorder.requests.pop()))
    print(json.dumps([str(file), sent]), file=validator.stdin, flush=True)
    verdicts = iter(json.loads(validator.stdout.readline()))
    causes = [failure or next(verdicts) for _, failure in outcomes]
    for number, ((typed, _), cause) in enumerate(zip(outcomes, causes, strict=True)):
        if cause and "-v" in sys.argv:
            print(f"{FLAGS[number % 2]}: {file.stem} {typed[:200]}\n    {cause[:300]}", flush=True)
    return [causes[start : start + 2] for start in range(0, len(causes), 2)]


async def main(specs: Path) -> None:
    recorder, accepted, refused = Recorder(), Counter[str](), Counter[str]()
    runner = web.ServerRunner(web.Server(recorder))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    base = f"http://127.0.0.1:{runner.addresses[0][1]}{_BASE_PATH}"
    python = peers.python_peer("openapi-core", "openapi-core==0.23.1") / "python"
    command, pipe = [python, "-m", "benchmarks.openapi_validator"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as validator:
        for file in listed(specs):
            for causes in await service(file, recorder, base, validator):
                accepted.update(
                    name for name, cause in zip(FLAGS, causes, strict=True) if not cause
                )
                accepted.update({"either": not all(causes), "operations": 1})
                if causes[0]:
                    refused[f"{file.stem}: {causes[0].partition(':')[0]}"] += 1
    await runner.cleanup()
    total = accepted.pop("operations")
    rows = [
        (name, f"{count} of {total}", f"{count / total:.2%}") for name, count in accepted.items()
    ]
    print_table(("Flags", "Accepted", "Share"), rows)
    print_table(("Refused with the needed flags", "Calls"), refused.most_common())


if __name__ == "__main__":
    lists = [Path(word) for word in sys.argv[1:] if word != "-v"]
    asyncio.run(main(lists[0] if lists else CATALOG))
