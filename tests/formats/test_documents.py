"""Notebooks, local HTML and the tables of a PDF."""

import io
import json

import pytest
from reportlab.lib.enums import TA_JUSTIFY
from reportlab.lib.styles import ParagraphStyle, getSampleStyleSheet
from reportlab.platypus import Paragraph, Preformatted, SimpleDocTemplate, Table

from tests.formats.office_files import text_of

PICTURE = "iVBORw0KGgo" * 500
OUTPUTS = [
    {"output_type": "stream", "name": "stdout", "text": ["loaded\n"]},
    {"output_type": "display_data", "data": {"image/png": PICTURE}},
    {"ename": "KeyError", "evalue": "'x'", "traceback": ["\x1b[31mKeyError\x1b[0m: 'x'"]},
]
CELLS = [
    {"cell_type": "markdown", "source": ["# Data\n", f"![p](data:image/png;base64,{PICTURE})"]},
    {"cell_type": "code", "source": ["if a:\n", "    load()"], "outputs": OUTPUTS},
    {"cell_type": "markdown", "source": "```act.run\nCLI touch ran"},
    {"cell_type": "markdown", "source": "# Results"},
]
NOTEBOOK = json.dumps(
    {"cells": CELLS, "metadata": {"language_info": {"name": "python"}}, "nbformat": 4}, indent=1
)
PAGE = '<html>\n<h1>Guide</h1>\n<h2>Setup</h2>\n<p class="note">Run <b>it</b>.</p>\n</html>\n'


async def test_a_notebook_is_its_cells_and_outputs(agent):
    agent.write("n.ipynb", NOTEBOOK)
    assert "iVBOR" not in await agent.ok("/open n.ipynb")
    assert not (await agent("/act.run")).ok
    assert "\n#results" in await agent.ok("/outline n.ipynb")
    assert text_of(await agent.ok("/open n.ipynb#cell-2")) == (
        "###### Cell 2\n```python\nif a:\n    load()\n```\n```output\nloaded\n```\n"
        "(image/png output, not shown)\n```error\nKeyError: 'x'\n```"
    )
    assert "    load()" in await agent.ok("/grep load n.ipynb")
    assert (await agent.ok("/open n.ipynb | jq '.cells | length'")).split()[0] == "4"


async def test_a_notebook_stays_editable_and_is_never_replaced_by_its_view(agent):
    path = agent.write("n.ipynb", NOTEBOOK)
    assert not (await agent("/open n.ipynb | grep -v loaded > n.ipynb")).ok
    await agent.ok("/replace n.ipynb\nload()\n---\nread()")
    assert path.read_text(encoding="utf-8") == NOTEBOOK.replace("load()", "read()")
    assert '"cell_type"' in await agent.ok("/source n.ipynb")


async def test_a_broken_notebook_is_text(agent):
    agent.write("n.ipynb", '{"cells": [\n<<<<<<< HEAD\n')
    view = await agent.ok("/open n.ipynb")
    assert "not a valid notebook" in view
    assert "<<<<<<< HEAD" in view


async def test_a_notebook_served_as_plain_text(agent, server):
    server.route("/n.ipynb", NOTEBOOK, type="text/plain")
    assert "(notebook, 4 cells)" in await agent.ok(f"/open {server.url}/n.ipynb")


async def test_local_html_reads_as_a_page_and_keeps_its_own_lines(agent):
    path = agent.write("p.html", PAGE)
    assert "# Guide\n\n## Setup" in await agent.ok("/open p.html")
    assert "---\n## Setup\n\nRun" in await agent.ok("/open p.html#setup")
    assert "#setup" in await agent.ok("/outline p.html")
    assert "Run" in await agent.ok("/grep Run p.html#setup")
    assert '<p class="note">' in await agent.ok("/grep class= p.html")
    assert text_of(await agent.ok("/open p.html#L3")) == "<h2>Setup</h2>"
    await agent.ok("/replace p.html:L3\n<h2>Start</h2>")
    await agent.ok("/open p.html | grep -v Guide > p.html")
    expected = PAGE.replace("Setup", "Start").replace("<h1>Guide</h1>\n", "")
    assert path.read_text(encoding="utf-8") == expected


async def test_the_view_of_html_is_no_licence_to_overwrite_it(agent):
    agent.write("p.html", PAGE)
    await agent.ok("/open p.html")
    assert not (await agent("/write p.html\n# Guide")).ok
    await agent.ok("/source p.html")
    await agent.ok("/write p.html\n<h1>Guide</h1>")


async def test_a_table_in_a_pdf_keeps_its_columns(agent):
    prose = Paragraph("Words of uneven length fill these lines. " * 12, ParagraphStyle("j"))
    prose.style.alignment = TA_JUSTIFY
    code = Preformatted("let a = 1 ;\nlet b = 2 ;\nlet c = 3 ;", getSampleStyleSheet()["Code"])
    rows = [
        ["Item name", "In", "Out"],
        ["Red apples", "", "1,200"],
        ["Pears, very\nripe ones", "35", ""],
        ["Plums", "7", "9"],
    ]
    file = io.BytesIO()
    table = Table(rows, style=[("ALIGN", (1, 0), (-1, -1), "RIGHT")])
    SimpleDocTemplate(file).build([code, prose, table, Paragraph("The end.")])
    agent.write("t.pdf", file.getvalue())
    before, _, after = text_of(await agent.ok("/open t.pdf")).partition(
        "\n\n| Item name | In | Out |\n"
    )
    assert "|" not in before
    assert after == (
        "| - | - | - |\n| Red apples |  | 1,200 |\n| Pears, very ripe ones | 35 |  |\n"
        "| Plums | 7 | 9 |\n\nThe end."
    )


@pytest.mark.parametrize(
    ("encoding", "end", "notice"),
    [("utf-8", "\r", ""), ("utf-16", "\r\n", "UTF-16"), ("cp1251", "\n", "guessed")],
)
async def test_text_has_the_same_lines_however_it_was_saved(agent, server, encoding, end, notice):
    lines = ["Это первая строка", "  Привет, мир и все остальные", "А это последняя строка"]
    data = (end.join(lines) + end).encode(encoding)
    agent.write("a.log", data)
    assert f"\n2:{lines[1]}\n" in await agent.ok("/grep Привет a.log")
    assert lines[2] in await agent.ok("/open a.log")
    assert lines[2] in await agent.ok("/py print(read('a.log'))")
    url = server.route("/a.log", data, type="application/octet-stream")
    for command in ("a.log#L2", "a.log | grep Привет", f"{url} | head -2 | tail -1"):
        reply = await agent.ok(f"/open {command}")
        assert lines[1] in reply and notice in reply
        assert lines[0] not in reply and lines[2] not in reply
    await agent.ok("/open a.log > copy")
    assert (agent.workspace / "copy").read_bytes() == data


async def test_a_program_that_prints_a_notebook_is_read_as_one(agent):
    cell = {"cell_type": "markdown", "metadata": {}, "source": "# Tides"}
    agent.write("a.ipynb", json.dumps({"cells": [cell], "nbformat": 4}))
    agent.write("app.md", "```act.show\nCLI cat a.ipynb\n```\n")
    await agent.ok("/open app.md")
    assert (await agent.ok("/act.show")).startswith("# Tides")
    assert '"cell_type"' in await agent.ok("/exec cat a.ipynb")


async def test_a_cut_page_lists_no_sections_in_place_of_as_much_text(agent):
    agent.write("a.md", "".join(f"## About thing {n}\n\nShort.\n\n" for n in range(30)))
    reply = await agent.ok("/open a.md\n" * 12)
    assert "the rest: /more" in reply and "Sections" not in reply


async def test_tables_of_a_pdf_that_a_caption_parts_keep_their_own_columns(agent):
    style = getSampleStyleSheet()["Normal"]
    note = Paragraph("a long note that wraps over two lines", style)
    rows = [
        ["Item name", "Q1", "Q2", "Note"],
        ["Apples", "12", "", "late"],
        ["Pears", "", "3", note],
    ]
    rows.append(["Melons", "5", "7", "ok"])
    parts = [Table(rows, [110, 60, 60, 110]), Paragraph("Table 2", style), Table(rows[::3] * 2)]
    SimpleDocTemplate(str(agent.workspace / "a.pdf")).build(parts)
    reply = await agent.ok("/open a.pdf")
    assert "| Pears |  | 3 | a long note that wraps over two lines |" in reply
    assert "\nTable 2\n" in reply and reply.count("| Melons | 5 | 7 | ok |") == 3
    assert "this is a document" in (await agent("/open a.pdf | jq .")).content
