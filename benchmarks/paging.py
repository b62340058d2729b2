"""For how many of the catalogue's paged lists String finds the way to the second page.

python -m benchmarks.paging [--misses]

A paged list is a GET or POST whose reply holds an array, and which has a parameter that says where
a page starts, by its name or its description. That test shares nothing with String's own.
Its first page is made up from the reply's schema, and fed to the action that String imported. It is
recognised if String then sets one of those parameters, or follows an address in the reply.
No real server is asked, so this does not show that a server does as its description says.
"""

import asyncio
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.embedded import registry_of, run, scratch_runtime
from benchmarks.measure import print_table
from benchmarks.openapi import CATALOG, listed
from string_runtime.actions.paging_trail import Trail, paging_of
from string_runtime.api.runtime import Runtime
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.parse import parse
from string_runtime.trust.origin import PLAIN_DATA

SETS = {"catalogue": CATALOG, "other": CATALOG.parent / "other" / "specs.txt"}
ROWS = 1000
URL = "https://api.example/list"
_DEEPEST = 4
_POSITION_NAME = re.compile(
    r"(?i)^\W*page\W*(num\w*|no|index|offset|token)?\W*$|offset$|^\W*skip$|cursor|marker$"
    r"|(next|page|continuation|skip|pagination)\W?_?token|^start_?(at|index|ing_after)$"
)
_POSITION_TEXT = re.compile(
    r"(?i)next page|page number|page of (the )?results|which page|results to skip|items to skip"
    r"|records to skip|(for|in) pagination|pagination (token|cursor|offset)|continuation token"
)
_NOT_POSITION = re.compile(
    r"(?i)size|limit|per_?page|max|count|top$|sort|order|(time|zone|utc|tz)_?offset"
)
Node = dict[str, Any]


def resolved(spec: Node, node: Any) -> Node:
    """A node with its reference followed, and its alternatives merged into it."""
    for _ in range(10):
        if not isinstance(node, dict) or not str(node.get("$ref")).startswith("#/"):
            break
        steps, node = node["$ref"].split("/")[1:], spec
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~").replace("%7B", "{").replace("%7D", "}")
            node = node[int(key)] if isinstance(node, list) else node.get(key, {})
    if not isinstance(node, dict):
        return {}
    parts = [*node.get("allOf", ()), *(node.get("oneOf") or node.get("anyOf") or ())[:1]]
    merged = {key: node[key] for key in node if key not in ("allOf", "oneOf", "anyOf")}
    for part in (resolved(spec, each) for each in parts):
        properties = part.get("properties", {}) | merged.get("properties", {})
        merged = part | merged | {"properties": properties}
    return merged


def json_schema(spec: Node, holder: Any) -> Node:
    content = resolved(spec, holder).get("content", {})
    media = [each for name, each in content.items() if "json" in name or "*" in name]
    return resolved(spec, media[0].get("schema")) if media else {}


def sample(spec: Node, schema: Node, name: str = "", depth: int = 0) -> Any:
    """A value as the first of several full pages would have it."""
    kind, lower = schema.get("type"), name.lower()
    if kind == "array" or "items" in schema:
        if lower in ("links", "link"):
            return [{"rel": "next", "href": f"{URL}?second"}]
        is_record = resolved(spec, schema.get("items")).get("type", "object") == "object"
        return [{"id": f"r{number}"} if is_record else f"r{number}" for number in range(ROWS)]
    if schema.get("properties") and depth < _DEEPEST:
        members = schema["properties"].items()
        return {key: sample(spec, resolved(spec, each), key, depth + 1) for key, each in members}
    if re.search("error|prev", lower):
        return None
    if kind == "boolean":
        return not re.search("last|done|complete|end", lower)
    if kind in ("integer", "number"):
        if re.search("total|pages|last|found|count", lower):
            return 5 * ROWS
        if "next" in lower:
            return 2
        return 0 if re.search("offset|start|skip", lower) else 1
    about = f"{lower} {schema.get('format')} {schema.get('description', '')[:60]}"
    return f"{URL}?second" if re.search(r"(?i)ur[il]\b|link|href", about) else "text"


def holds_rows(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(holds_rows, value.values()))
    return isinstance(value, list) and len(value) == ROWS


def paged_lists(spec: Node) -> Iterator[tuple[str, str, set[str], Any]]:
    """Each one's method, path, paging parameters and first page."""
    for path, item in (spec.get("paths") or {}).items():
        for method in ("get", "post"):
            operation = item.get(method) if isinstance(item, dict) else None
            if not operation:
                continue
            declared = [*item.get("parameters", ()), *operation.get("parameters", ())]
            texts = {
                each.get("name", ""): each.get("description", "")
                for each in (resolved(spec, each) for each in declared)
            }
            fields = json_schema(spec, operation.get("requestBody")).get("properties", {})
            texts |= {key: resolved(spec, fields[key]).get("description", "") for key in fields}
            positions = {
                name
                for name, text in texts.items()
                if _POSITION_NAME.search(name) or _POSITION_TEXT.search(text[:200])
                if not _NOT_POSITION.search(name)
            }
            page = sample(spec, json_schema(spec, operation.get("responses", {}).get("200")))
            if positions and holds_rows(page):
                yield method.upper(), path, positions, page


def route(url: str) -> str:
    return re.sub(r"\{[^}]*\}", "{}", re.split(r"[?#]", url)[0]).rstrip("/").replace("\\", "")


async def actions_of(runtime: Runtime, file: Path) -> list[Action]:
    await run(runtime, f"/install '{file}' --as measured")
    folder = registry_of(runtime).require("measured").folder
    assert folder
    pages = [parse(page.read_bytes()) for page in folder.glob("*.md")]
    await run(runtime, "/uninstall measured")
    return [action for page in pages for action in page.actions.values()]


def outcome(action: Action, positions: set[str], page: Any) -> str:
    paging = paging_of(Trail(PLAIN_DATA, action), URL, page, ())
    following = paging.following if paging else None
    if not isinstance(following, Trail):
        return "missed"
    keys = {each.key for each in action.parameters if each.name in following.values}
    if not following.is_lost and (following.address or keys & positions):
        return "recognised"
    return "only announced"


async def measure(files: list[Path]) -> dict[Path, Counter[str]]:
    counts: dict[Path, Counter[str]] = {}
    async with scratch_runtime() as runtime:
        for file in files:
            lists = [*paged_lists(json.loads(file.read_bytes()))]
            if not lists:
                continue
            routes = [(route(each.target), each) for each in await actions_of(runtime, file)]
            counts[file] = Counter()
            for method, path, positions, page in lists:
                ending = route(path)
                matches = [
                    (len(url), each)
                    for url, each in routes
                    if each.verb == method and url.endswith(ending)
                ]
                matches.sort(key=lambda match: match[0])
                # Some descriptions tell operations at one path apart by a fragment.
                named = [each for _, each in matches if each.id == path.rpartition(".")[2]]
                chosen = named or [each for _, each in matches]
                found = outcome(chosen[0], positions, page) if chosen else "missed"
                counts[file][found] += 1
                if found != "recognised" and "--misses" in sys.argv:
                    members = [*page] if isinstance(page, dict) else "[]"
                    print(found, file.name, method, path, positions, members)
    return counts


async def main() -> None:
    rows = []
    for name, specs in SETS.items():
        counts = await measure(listed(specs))
        total = sum(counts.values(), Counter())
        shares = [each["recognised"] / each.total() for each in counts.values()]
        row = [name, str(len(counts)), str(total.total())]
        row += (f"{total[key] / total.total():.1%}" for key in ("recognised", "only announced"))
        rows.append([*row, f"{sum(shares) / len(shares):.1%}"])
    print_table(
        ["Set", "Services", "Paged lists", "Recognised", "Only announced", "Mean by service"], rows
    )


if __name__ == "__main__":
    asyncio.run(main())
