"""A command for each feature that `verbs` times beyond the plain verbs.

Each makes its input anew, so that nothing remembered from the run before can answer it.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from benchmarks.large import PROSE, record
from benchmarks.loopback import serving
from benchmarks.measure import Scratch
from tests.formats.office_files import docx, paragraph, xlsx

_ROWS_A_PAGE = 20
_SHOP = """---
name: shop
type: app
---
```act.list_items
GET {url}/items-0.json
```
```act.item
GET {url}/item.json
```
```act.total
PYTHON total
  calls: integer (required)
```
```act.total.python
def total(calls):
    return sum(shop.item()["id"] for _ in range(calls))
```
"""
_SCHEMA = "type Query { books: [Book] } type Book { id: ID! title: String }"
_FUNCTION = '''def step_{0}(rows):
    """Adds up a column."""
    total = 0
    for row in rows:
        if row[{0}] is not None:
            total += row[{0}]
    return total

'''


@dataclass(frozen=True, slots=True)
class Stage:
    """A daemon with apps and a site whose inputs are `size` times the small ones."""

    scratch: Scratch
    size: int
    site: str
    runs: Iterator[int] = field(default_factory=count)

    def write(self, name: str, content: str | bytes) -> Path:
        (path := self.scratch.workspace / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def numbers(self, small: int) -> range:
        """`size` times `small` of them, and never the same twice."""
        first = next(self.runs)
        return range(first, first + small * self.size)


Feature = Callable[[Stage], AbstractContextManager[str]]
"""Prepares one run, and gives its command."""


@contextmanager
def staged(scratch: Scratch, size: int) -> Iterator[Stage]:
    with serving(_service(size), "application/json") as url, serving(_site(size)) as site:
        stage = Stage(scratch, size, site)
        stage.write("shop.md", _SHOP.format(url=url))
        stage.write("library.graphql", _SCHEMA)
        scratch.run("/install ./shop.md")
        scratch.run(f"/install ./library.graphql --base-url {url}/graphql")
        yield stage


def _service(size: int) -> dict[str, bytes]:
    books = [{"id": str(number), "title": f"Book {number}"} for number in range(20 * size)]
    bodies: dict[str, object] = {"/item.json": record(7), "/graphql": {"data": {"books": books}}}
    for page in range(size):
        bodies[f"/items-{page}.json"] = {
            "items": [record(page * _ROWS_A_PAGE + row) for row in range(_ROWS_A_PAGE)],
            "next": f"/items-{page + 1}.json" if page + 1 < size else None,
        }
    return {path: json.dumps(body).encode() for path, body in bodies.items()}


def _site(size: int) -> dict[str, bytes]:
    pages = {f"/{n}.html": f"<h1>Port {n}</h1><p>{PROSE * 40} Buoy {n}." for n in range(2 * size)}
    pages["/"] = "".join(f"<p><a href='{path}'>A port</a>" for path in pages)
    return {path: page.encode() for path, page in pages.items()}


def _sending(make: Callable[[Stage], str]) -> Feature:
    @contextmanager
    def feature(stage: Stage) -> Iterator[str]:
        yield make(stage)

    return feature


def _on_file(cmd: str, name: str, small: int, make: Callable[[range], str | bytes]) -> Feature:
    @contextmanager
    def feature(stage: Stage) -> Iterator[str]:
        stage.write(name, make(stage.numbers(small)))
        yield cmd.format(name=name, run=next(stage.runs))

    return feature


def _records(numbers: range) -> str:
    return json.dumps([record(number) for number in numbers])


def _code(numbers: range) -> str:
    return "".join(map(_FUNCTION.format, numbers)) + "def last(): pass\n"


def _word(numbers: range) -> bytes:
    return docx(*(paragraph(f"{number}. {PROSE}") for number in numbers))


def _excel(numbers: range) -> bytes:
    return xlsx({"Stock": [["id", "name", "price"], *([n, f"Item {n}", n / 8] for n in numbers)]})


def _test_log(numbers: range) -> str:
    passed = "".join(f"tests/test_tide.py::test_port[{number}] PASSED\n" for number in numbers)
    return f"{passed}FAILED tests/test_tide.py::test_neap - assert 1 == 2\n{passed}"


@contextmanager
def _under_command_rules(stage: Stage) -> Iterator[str]:
    denied = [f"tool{number} push*" for number in range(3 * stage.size)]
    policy = stage.scratch.root / "policy.toml"
    policy.write_text(f'[[rule]]\ndecision = "deny"\ncommand = {json.dumps(denied)}\n', "utf-8")
    yield "/exec " + " && ".join(f'test -n "{number}"' for number in stage.numbers(1))
    policy.unlink()


@contextmanager
def _app_of_a_project(stage: Stage) -> Iterator[str]:
    workspace, names = stage.scratch.workspace, [f"shop{number}" for number in range(stage.size)]
    if not (workspace / ".string/apps.lock").exists():
        listed = (f'[apps.{name}]\nsource = "{name}.md"\n' for name in names)
        stage.write(".string/apps.toml", "".join(listed))
        for name in names:
            stage.write(f"{name}.md", (workspace / "shop.md").read_bytes())
        stage.scratch.run("/install")
    yield "/tool:shop0.item"


FEATURES: dict[str, Feature] = {
    "1 KB of JSON": _on_file("/open {name}", "a.json", 10, _records),
    "The same with a known jq filter": _on_file("/open {name} | jq '.[0]'", "a.json", 10, _records),
    "With a new jq filter": _on_file("/open {name} | jq '.[0], {run}'", "a.json", 10, _records),
    "/py on 20 records": _on_file("/py json.loads(read('{name}'))", "b.json", 20, _records),
    "Paging: 1 page, in a script": _sending(lambda _: "/py len(list(shop.list_items()))"),
    "Outline of 20 functions": _on_file("/outline {name}", "a.py", 20, _code),
    "A symbol among 20": _on_file("/open {name}#last", "a.py", 20, _code),
    "30 paragraphs of Word": _on_file("/open {name}", "a.docx", 30, _word),
    "30 rows of Excel": _on_file("/open {name}", "a.xlsx", 30, _excel),
    "/grep of a site of 2 pages": _sending(lambda stage: f"/grep -r 'Buoy 1\\.' {stage.site}/"),
    "Folding 400 lines": _on_file("/exec cat {name}", "a.log", 200, _test_log),
    "GraphQL: 20 records": _sending(lambda _: "/tool:library.books"),
    "A Python action of 1 call": _sending(lambda stage: f"/tool:shop.total {stage.size}"),
    "1 command under 3 rules": _under_command_rules,
    "An action in a project of 1 app": _app_of_a_project,
}
