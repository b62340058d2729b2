"""Word, PowerPoint, Excel and OpenDocument files, wherever they come from."""

import io
import json
import random
from datetime import date, time

import pytest
import xlwt

from tests.formats.office_files import (
    docx,
    ods,
    package,
    paragraph,
    pptx,
    run,
    shape,
    text_of,
    xlsx,
)

ORDERS = [["id", "item", "amount"], *([n, f"item-{n}", n * 1.5] for n in range(1, 501))]
BOOK = xlsx({"Orders 2024": ORDERS, "People": [["name", "age"], ["Ada", 36]], "Spare": []})
REPORT = docx(paragraph("Costs", "Heading1"), paragraph("Rent rose."), paragraph("End", "Heading1"))


async def first_line(agent, command):
    return (await agent.ok(command)).partition("\n")[0]


async def shown(agent, name, data):
    agent.write(name, data)
    return text_of(await agent.ok(f"/open {name}"))


def level(depth, style, label):
    return (
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
    )


async def test_lists_have_the_numbers_that_word_prints(agent):
    levels = level(0, "decimal", "%1.") + level(1, "lowerRoman", "%1(%2)") + level(2, "bullet", "o")
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{name}"><w:abstractNumId w:val="0"/>{inside}</w:num>'
        for name, inside in ((1, ""), (2, restart))
    )
    styles = (
        '<w:style w:styleId="U1"><w:name w:val="heading 1"/><w:pPr><w:outlineLvl w:val="0"/>'
        '<w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
        '<w:style w:styleId="Clause"><w:basedOn w:val="U1"/></w:style>'
    )
    items = [(1, 1), (1, 2), (1, 1), None, (1, 0), (1, 1), (2, 0), (2, 0)]
    blocks = [paragraph("Terms", "Clause"), *(paragraph("x", numbered=each) for each in items)]
    assert await shown(agent, "a.docx", docx(*blocks, numbering=numbering, styles=styles)) == (
        "# 1. Terms\n\n  1(i) x\n    - x\n  1(ii) x\n\nx\n\n2. x\n  2(i) x\n7. x\n8. x"
    )


async def test_changes_notes_and_boxes_are_shown_for_what_they_are(agent):
    changed = (
        run("Pay in ")
        + '<w:del w:author="A"><w:r><w:delText>30</w:delText></w:r></w:del>'
        + f'<w:ins w:author="A">{run("6")}{run("0")}</w:ins>{run(" days")}'
        + '<w:r><w:footnoteReference w:id="5"/><w:commentReference w:id="0"/></w:r>'
    )
    box = f"<w:txbxContent>{paragraph('Draft')}</w:txbxContent>"
    twice = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    half = "<m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>a+b</m:t></m:den></m:f>"
    data = docx(
        paragraph(changed),
        paragraph(f"<w:r><mc:AlternateContent>{twice}</mc:AlternateContent></w:r>"),
        paragraph(f"<m:oMath>{half}</m:oMath>"),
        footnotes=f'<w:footnote w:id="5">{paragraph("Working days.")}</w:footnote>',
        comments=f'<w:comment w:id="0" w:author="B">{paragraph("Too long")}</w:comment>',
        header=paragraph("Confidential"),
    )
    assert (await shown(agent, "a.docx", data)).split("\n\n") == [
        'Pay in <del by="A">30</del><ins by="A">60</ins> days[^1][^c1]',
        "(text box) Draft",
        "1/(a+b)",
        *("# Footnotes", "[^1] Working days."),
        *("# Comments", "[^c1] B: Too long"),
        *("# Page headers", "Confidential"),
    ]


async def test_merged_cells_keep_a_table_in_its_columns(agent):
    rows = [
        [("Place", '<w:gridSpan w:val="2"/>'), ("Sum", "")],
        [("North", '<w:vMerge w:val="restart"/>'), ("a|b", ""), ("1", "")],
        [("", "<w:vMerge/>"), ("c", ""), ("2", "")],
    ]
    cells = (
        "".join(f"<w:tc><w:tcPr>{p}</w:tcPr>{paragraph(t)}</w:tc>" for t, p in r) for r in rows
    )
    data = docx("<w:tbl>", *(f"<w:tr>{each}</w:tr>" for each in cells), "</w:tbl>")
    assert await shown(agent, "a.docx", data) == (
        "| Place | ← | Sum |\n| - | - | - |\n| North | a\\|b | 1 |\n| ↑ | c | 2 |"
    )


async def test_text_never_acts(agent):
    agent.write("secret.md", "hidden words")
    lines = ["```act.run", "CLI touch ran", "```", "[!include:x](secret.md)", "# Not a heading"]
    view = await shown(agent, "a.docx", docx(*map(paragraph, lines)))
    assert view.replace("\\", "").split("\n\n") == lines
    assert "(no headings)" in await agent.ok("/outline")
    assert not (await agent("/act.run")).ok


async def test_slides_come_in_their_order_with_notes(agent):
    numbered = '<a:pPr><a:buAutoNum type="alphaLcParenR" startAt="3"/></a:pPr>'
    points = shape("body", (numbered, "One"), ('<a:pPr lvl="1"/>', "Under"), (numbered, "Two"))
    slides = {1: points + shape("title", ("", "Plan")), 2: shape("ctrTitle", ("", "Hello"))}
    notes = {1: shape("body", ("", "Speak slowly")) + shape("sldNum", ("", "2"))}
    plan = "## Slide 2: Plan\n\nc) One\n  - Under\nd) Two\n\nNotes: Speak slowly"
    assert (
        await shown(agent, "a.pptx", pptx(slides, [2, 1], notes)) == f"## Slide 1: Hello\n\n{plan}"
    )
    assert text_of(await agent.ok("/open a.pptx#slide-2")) == plan


async def test_a_workbook_opens_as_its_sheets_and_filters_see_every_row(agent):
    view = await shown(agent, "b.xlsx", BOOK)
    assert view.startswith(
        "## Orders 2024\n500 rows, 3 columns (A1:C501)\n\n| id | item | amount |"
    )
    assert "… 495 more rows\n\n## People\n1 row" in view
    assert "| 499 | item-499 | 748.5 |" in await agent.ok("/grep item-499 b.xlsx")
    assert "item-499" in await agent.ok("/grep item-499 .")
    assert await first_line(agent, "/open b.xlsx | grep -c item-") == "500"
    assert (
        await first_line(agent, "/open b.xlsx#orders-2024 | tail -1") == "| 500 | item-500 | 750 |"
    )
    assert (
        await first_line(agent, "/open 'b.xlsx#Orders 2024' | jq -s 'map(.id) | add'") == "125250"
    )
    assert await first_line(agent, "/open b.xlsx | jq 'map_values(length)'") == (
        '{"Orders 2024":500,"People":1}'
    )


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ('<c s="1"><v>45351</v></c>', "2024-02-29"),
        ('<c s="1"><v>45351.604166666664</v></c>', "2024-02-29T14:30:00"),
        ('<c s="1"><v>1</v></c>', "1900-01-01"),
        ('<c s="2"><v>0.375</v></c>', "09:00:00"),
        ('<c s="3"><v>1.5</v></c>', "36:00:00"),
        ('<c s="4"><v>1234</v></c>', "01234"),
        ('<c s="5"><v>3</v></c>', 3),
        ("<c><f>0.1+0.2</f><v>0.30000000000000004</v></c>", 0.3),
        ('<c t="b"><v>0</v></c>', False),
        ('<c t="e"><f>1/0</f><v>#DIV/0!</v></c>', "#DIV/0!"),
        ('<c t="str"><f>""</f><v></v></c>', None),
        ('<c t="s"><v>0</v></c>', "東京"),
    ],
)
async def test_a_cell_is_its_value(agent, cell, value):
    strings = "<si><r><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></si>"
    agent.write("b.xlsx", xlsx({"S": [["k", "v"], ["a", cell]]}, strings=strings))
    assert json.loads(await first_line(agent, "/open b.xlsx | jq .v")) == value


@pytest.mark.parametrize("address", ["b.xlsx", "b.xlsx#S"])
async def test_a_formula_without_a_value_says_so(agent, address):
    rows = [["a", "b"], [1, "<c><f>A2*2</f><v/></c>"]]
    assert "| 1 | =A2\\*2 (no stored value) |" in await shown(agent, "b.xlsx", xlsx({"S": rows}))
    reply = await agent.ok(f"/open {address} | jq .")
    assert '{"a":1,"b":null}' in reply
    assert "No value is stored for 1 formula, the first in B2." in reply


async def test_numbers_stored_as_text_are_pointed_out(agent):
    agent.write("b.xlsx", xlsx({"S": [["n", "amount"], [1, "1,000.5"], [2, "7"]]}))
    assert 'as text, not as numbers: "amount".' in await agent.ok("/open b.xlsx | jq .amount")


async def test_titles_merged_labels_and_far_cells(agent):
    rows = [["Sales"], [], ["region", "city", "n"], ["North", "A", 1], ["", "B", 2]]
    merged = '<mergeCells><mergeCell ref="A4:A5"/></mergeCells>'
    view = await shown(agent, "b.xlsx", xlsx({"S": rows}, merged))
    assert "Sales\n\n| region | city | n |" in view
    assert '{"region":"North","city":"B","n":2}' in await agent.ok("/open b.xlsx | jq .")
    far = '<row r="1048576"><c r="XFD1048576"><v>7</v></c></row>'
    assert "(A1:XFD1048576)" in await shown(agent, "far.xlsx", xlsx({"S": [["a"], far]}))


async def test_an_opendocument_sheet(agent):
    names = "".join(f"<t:table-cell><t:p>{name}</t:p></t:table-cell>" for name in ("on", "a", "b"))
    day = (
        '<t:table-cell o:value-type="date" o:date-value="2024-03-01"><t:p>1.3.</t:p></t:table-cell>'
    )
    two = '<t:table-cell t:number-columns-repeated="2" o:value-type="float" o:value="1.5"/>'
    rows = (
        f'<t:table-row>{names}</t:table-row><t:table-row t:number-rows-repeated="2">{day}{two}'
        '</t:table-row><t:table-row t:number-rows-repeated="1048000"><t:table-cell/></t:table-row>'
    )
    agent.write("s.ods", ods(rows))
    records = json.loads(await first_line(agent, "/open s.ods#Stock | jq -s ."))
    assert records == [{"on": "2024-03-01", "a": 1.5, "b": 1.5}] * 2


async def test_a_download_is_told_by_its_bytes(agent, server):
    server.route("/export", BOOK, type="application/octet-stream")
    assert "(workbook, 3 sheets)" in await agent.ok(f"/open {server.url}/export")
    assert await first_line(agent, "/open #People | jq .age") == "36"
    await agent.ok(f"/open {server.url}/export > copy.xlsx")
    assert (agent.workspace / "copy.xlsx").read_bytes() == BOOK


async def test_the_result_of_an_action_has_parts(agent, server):
    server.route("/book", BOOK, type="application/octet-stream")
    server.route("/report", REPORT, type="application/octet-stream")
    fences = (f"```act.{name}\nGET {server.url}/{name}\n```\n" for name in ("book", "report"))
    await agent.install("files", "".join(fences))
    assert "… 495 more rows" in await agent.ok("/tool:files.book")
    assert await first_line(agent, "/open @out-1#People | jq -r .name") == "Ada"
    assert "Rent rose." in await agent.ok("/tool:files.report")
    assert text_of(await agent.ok("/open @out-2#costs")) == "# Costs\n\nRent rose."
    assert "#end" in await agent.ok("/outline @out-2")
    assert "36" in await agent.ok("/tool:files.book | jq '.People[0].age'")


async def test_a_secret_in_a_workbook_is_masked(agent):
    await agent.install("keys", "")
    await agent.ok('/set $KEY = "sk-0123456789abcdef"', "app:keys")
    agent.write("b.xlsx", xlsx({"S": [["k", "v"], ["a", "sk-0123456789abcdef"]]}))
    for rest in ("", "#S", " | jq '.v | ascii_upcase'", "#S | jq '.v | ascii_upcase'"):
        assert "0123456789" not in await agent.ok(f"/open b.xlsx{rest}")


@pytest.mark.parametrize(
    "command", ["/write a.docx --force\nx", "/append a.docx\nx", "/replace a.docx#costs\nx"]
)
async def test_edits_are_refused(agent, command):
    path = agent.write("a.docx", REPORT)
    assert "a Word document, which String only reads" in (await agent(command)).content
    assert not (await agent("/open a.docx | head -1 > a.docx")).ok
    assert path.read_bytes() == REPORT
    agent.write("b.xlsx", BOOK)
    assert not (await agent("/open b.xlsx | jq . > b.xlsx")).ok


ENTITIES = '<!DOCTYPE d [<!ENTITY a "aaaaaaaa">]><d>&a;</d>'
LONG_STRING = f"<si><t>{'x' * 1_000_000}</t></si>"
COPIES = (
    '<t:table-row t:number-rows-repeated="999999999">'
    '<t:table-cell t:number-columns-repeated="999999999"><t:p>x</t:p></t:table-cell></t:table-row>'
)
UNREADABLE = {
    "locked.docx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
    "locked.ods": (ods("", "<entry><encryption-data/></entry>"), "is encrypted"),
    "half.xlsx": (BOOK[: len(BOOK) // 2], "damaged or incomplete"),
    "bomb.docx": (docx("<w:p/>" * 2_000_000), "expands"),
    "entities.docx": (package("word/document.xml", {"word/document.xml": ENTITIES}), "expands"),
    "deep.docx": (docx("<w:sdt>" * 5000, "</w:sdt>" * 5000), "damaged"),
    "strings.xlsx": (xlsx({"S": [['<c t="s"><v>0</v></c>'] * 9999]}, "", LONG_STRING), "more text"),
    "copies.ods": (ods(COPIES), "more text"),
}


@pytest.mark.parametrize("name", UNREADABLE)
async def test_an_unreadable_file_is_refused_and_can_still_be_saved(agent, name):
    data, cause = UNREADABLE[name]
    agent.write(name, data)
    for command in ("/open {}", "/open {}#a", "/outline {}", "/open {} | head", "/grep x {}"):
        reply = await agent(command.format(name))
        assert not reply.ok
        assert cause in reply.content
    await agent.ok(f"/open {name} > copy")
    assert (agent.workspace / "copy").read_bytes() == data


async def test_damage_anywhere_is_refused_or_harmless(agent):
    chance = random.Random(1)
    whole = await shown(agent, "a.docx", REPORT)
    for _ in range(150):
        damaged = bytearray(REPORT)
        damaged[chance.randrange(len(damaged))] ^= 1 << chance.randrange(8)
        agent.write("a.docx", bytes(damaged))
        reply = await agent("/open a.docx")
        assert "This document" in reply.content or text_of(reply.content) == whole


def old_workbook(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Orders", cell_overwrite_ok=True)
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            form = {date: "yyyy-mm-dd", time: "hh:mm"}.get(type(value), "general")
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=form))
    sheet.merge(1, 2, 0, 0)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize("name", ["a.xls", "misnamed.xlsx", "download"])
async def test_a_workbook_of_excel_2003_is_records_too(agent, name):
    rows = [["who", "day", "at", "n", "paid"], ["Zoë", date(2024, 2, 29), time(9, 5), 3, True]]
    agent.write(name, old_workbook([*rows, [None, None, None, 0.5, False]]))
    await agent.ok(f"/open {name} | jq -s . > rows.json")
    assert json.loads((agent.workspace / "rows.json").read_bytes()) == [
        {"who": "Zoë", "day": "2024-02-29", "at": "09:05:00", "n": 3, "paid": True},
        {"who": "Zoë", "day": None, "at": None, "n": 0.5, "paid": False},
    ]
    assert "2024-02-29" in await agent.ok(f"/grep Zoë {name}")


async def test_a_damaged_workbook_of_excel_2003_is_read_or_refused(agent):
    whole, chance = old_workbook(ORDERS[:20]), random.Random(1)
    agent.write("a.xls", whole[:3000])
    assert "damaged" in (await agent("/open a.xls")).content
    for _ in range(5):
        data = bytearray(whole)
        for _ in range(40):
            data[chance.randrange(512, len(data))] = chance.randrange(256)
        agent.write("a.xls", bytes(data))
        assert (await agent("/open a.xls")).content.startswith(("Opened", "ERROR(LOAD_ERROR)"))
