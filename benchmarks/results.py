"""Tokens of a JSON result as String shows it, against minified JSON. No budget cuts anything.

The notation was tuned on GitHub's examples alone. Every view is read back, and must hold each value
that is not a URL, null or empty.
"""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.measure import print_table, tokens
from benchmarks.openapi import descriptions
from string_runtime.body import Body
from string_runtime.formats.data.present import present_data
from string_runtime.sfmd.values import parse_json
from tests.view.notation import read_back, readable

LARGE = 2000
MOST_OF_A_PROVIDER = 20
UNLIMITED = 10**9


def is_large(value: Any) -> bool:
    return isinstance(value, dict | list) and len(json.dumps(value)) > LARGE


def github_examples() -> list[Any]:
    modules = peers.node_peer("octokit-openapi", "@octokit/openapi@24.0.0")
    spec = json.loads((modules / "@octokit/openapi/generated/api.github.com.json").read_bytes())
    values = (example.get("value") for example in spec["components"]["examples"].values())
    return list(filter(is_large, values))


def other_examples() -> dict[str, list[Any]]:
    """Each provider's first distinct large response examples."""
    api = descriptions()
    found: dict[str, list[Any]] = defaultdict(list)
    for path in sorted(api.rglob("*.json")):
        provider = path.relative_to(api).parts[0].removesuffix(".json")
        if provider in ("github.com", "_index") or len(found[provider]) >= MOST_OF_A_PROVIDER:
            continue
        for value in filter(is_large, response_examples(path)):
            if value not in found[provider] and len(found[provider]) < MOST_OF_A_PROVIDER:
                found[provider].append(value)
    return {provider: values for provider, values in found.items() if values}


def response_examples(path: Path) -> Iterator[Any]:
    spec = json.loads(path.read_bytes())
    shared = spec.get("components", {})
    responses = list(shared.get("responses", {}).values())
    for item in spec.get("paths", {}).values():
        for operation in item.values() if isinstance(item, dict) else ():
            if isinstance(operation, dict):
                responses += operation.get("responses", {}).values()
    for response in responses:
        content = response.get("content", {}) if isinstance(response, dict) else {}
        for body in (body for media, body in content.items() if "json" in media):
            yield body.get("example")
            for example in body.get("examples", {}).values():
                name = example.get("$ref", "").rpartition("/")[2]
                yield shared.get("examples", {}).get(name, example).get("value")


def measure(value: Any) -> tuple[int, int, bool, bool]:
    """Tokens minified and shown; whether it all reads back; whether it is no longer."""
    minified = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    view = present_data(Body.of(minified), "application/json", UNLIMITED)
    text = view.text if view else minified
    back = parse_json(text) if text.startswith(("[", "{")) else read_back(text)
    whole = readable(back) == readable(parse_json(minified))
    return tokens(minified), tokens(text), whole, len(text) <= len(minified)


def row(name: str, values: list[Any]) -> list[object]:
    before, after, whole, shorter = zip(*map(measure, values), strict=True)
    median = statistics.median(a / b for a, b in zip(before, after, strict=True))
    return [name, len(values), median, sum(before) / sum(after), sum(whole), sum(shorter)]


def main() -> None:
    others = other_examples()
    pooled = [value for values in others.values() for value in values]
    print_table(
        ["Examples", "Count", "Median ratio", "Total ratio", "Read back", "Not longer"],
        [row("GitHub", github_examples()), row(f"{len(others)} other providers", pooled)],
    )


if __name__ == "__main__":
    main()
