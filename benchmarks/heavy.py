"""Heavy work of each kind, as commands on files that are made here."""

import io
import json
import shutil
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from reportlab.pdfgen.canvas import Canvas

from benchmarks import peers
from benchmarks.large import MB, PROSE, record, write
from benchmarks.openapi import LARGEST, descriptions
from tests.formats.office_files import docx, paragraph, xlsx

_FUNCTION = "def step_{0}(rows):\n    total = sum(row[{0}] for row in rows)\n    return total\n\n\n"
_ARTICLE = "<h2>Tide {0}</h2><p>{1}<a href='/tide/{0}'>More</a></p><ul><li>High<li>Low</ul>\n"
_SHOP = "---\nname: shop\ntype: app\n---\n```act.items\nGET {0}/array.json\n```\n"


def heavy_work(workspace: Path, url: str) -> Mapping[str, Sequence[str]]:
    """The commands of each kind of work, to be run in this order and in one topic.

    `url` is where `workspace` is served.
    """
    _write_files(workspace)
    (workspace / "shop.md").write_text(_SHOP.format(url), "utf-8")
    github, stripe = (descriptions() / name for name in LARGEST)
    schemas = peers.node_peer("octokit-graphql", "@octokit/graphql-schema@16.0.0")
    schema = schemas / "@octokit/graphql-schema/schema.json"
    return {
        "First use of each library": [
            *(f"/open small.{suffix}" for suffix in ("html", "pdf", "docx", "xlsx", "py")),
            "/open rows.csv#L1-L9 | jq .",
            "/exec true",
            "/py 1",
            f"/open {url}/small.html",
            "/find tides",
        ],
        "Write 10 MB": [f"/write written.txt\n{(PROSE + chr(10)) * (10 * MB // len(PROSE))}"],
        "Edit 50 MB of text, and undo": [
            "/replace build.log\nItem 7000 The\n---\nItem 7000 A",
            "/append build.log\nThe end.",
            "/undo",
            "/undo",
        ],
        "Replace 100,000 times": ["/replace written.txt --all\ntwice\n---\n2 times", "/undo"],
        "Edit 10 MB of JSON": ['/replace array.json\n"Item 7000"\n---\n"Item"'],
        "Edit 10 MB of Markdown": ["/replace nested.md\nMarker 7000.\n---\nMarked."],
        "Edit 1 MB of Python": ["/replace large.py\nrow[7000]\n---\nrow[0]"],
        "Install GitHub's OpenAPI": [f"/install '{github}' --as github"],
        "Install Stripe's OpenAPI": [f"/install '{stripe}' --as stripe"],
        "Install GitHub's GraphQL": [f"/install '{schema}' --as graph"],
        "Install one again": ["/install github"],
        "Uninstall them": [f"/uninstall {name}" for name in ("github", "stripe", "graph")],
        "Open 10 MB of Markdown": ["/open flat.md", "/outline", "/open flat.md#topic-70-notes"],
        "Open 5 MB of HTML": ["/open large.html", "/more"],
        "Open a web page of 5 MB": [f"/open {url}/large.html", "/more"],
        "An action that gives 10 MB of JSON": [
            "/install ./shop.md",
            "/tool:shop.items",
            "/py len(shop.items())",
            "/uninstall shop",
        ],
        "Open a PDF of 300 pages": ["/open large.pdf"],
        "Open 30,000 paragraphs of Word": ["/open large.docx"],
        "Open 30,000 rows of Excel": ["/open large.xlsx"],
        "Open 10 MB of JSON": ["/open array.json", "/open array.json | jq '.items[7]'"],
        "Open 10 MB of CSV": ["/open rows.csv", "/py len(read_rows('rows.csv'))"],
        "Open 1 MB of Python": ["/open other.py", "/open other.py#step_70"],
        "`/grep` Python's library": ["/grep getaddrinfo lib", "/grep -i 'def \\w+_timeout' lib"],
        "`/outline` Python's library": ["/outline lib"],
        "A message of 100 commands": ["/open small.py\n/help\n" * 50],
        "50 MB from a shell": ["/exec cat build.log", "/grep 'Item 7000 ' @out"],
        "50 MB from a script": ["/py print(read('build.log'))"],
        "100,000 records from a script": ["/py [{'id': n, 'ok': True} for n in range(100_000)]"],
    }


def _write_files(folder: Path) -> None:
    write(folder / "build.log", "build.log", 50 * MB)
    for name in ("nested.md", "flat.md", "array.json", "rows.csv"):
        write(folder / name, name, 10 * MB)
    (folder / "other.py").write_text(_code(11_000), "utf-8")
    for name, scale in (("small", 1), ("large", 1000)):
        (folder / f"{name}.py").write_text(_code(12 * scale), "utf-8")
        articles = "".join(_ARTICLE.format(number, PROSE * 5) for number in range(10 * scale))
        (folder / f"{name}.html").write_text(f"<title>Tides</title><main>{articles}", "utf-8")
        (folder / f"{name}.pdf").write_bytes(_pdf(min(scale, 300)))
        paragraphs = (paragraph(f"{number}. {PROSE}") for number in range(30 * scale))
        (folder / f"{name}.docx").write_bytes(docx(*paragraphs))
        rows = [[n, f"Item {n}", n / 7, json.dumps(record(n)["state"])] for n in range(30 * scale)]
        (folder / f"{name}.xlsx").write_bytes(xlsx({"Stock": rows}))
    left_out = shutil.ignore_patterns("site-packages", "__pycache__", "config-*")
    shutil.copytree(sysconfig.get_path("stdlib"), folder / "lib", ignore=left_out)


def _code(functions: int) -> str:
    return "".join(map(_FUNCTION.format, range(functions)))


def _pdf(pages: int) -> bytes:
    file = io.BytesIO()
    canvas = Canvas(file)
    for page in range(pages):
        for line in range(40):
            canvas.drawString(40, 800 - 18 * line, f"{page}.{line} {PROSE}")
        canvas.showPage()
    canvas.save()
    return file.getvalue()
