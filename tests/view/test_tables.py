"""Tables as people save them, and what a view may say of rows."""

import json

import pytest

from string_runtime.formats.data.grid import read_table
from string_runtime.sfmd.values import Number

PLAIN = [{"name": "Müller", "amount": 1234.5}, {"name": "Ada", "amount": None}]


async def read(agent, data):
    """The records that jq is given, and the rest of the reply."""
    agent.write("t.csv", data)
    lines = (await agent.ok("/open t.csv | jq -s .")).splitlines()
    (records,) = (line for line in lines if line.startswith("["))
    others = (line for line in lines if not line.startswith(("[", "next:")))
    return json.loads(records), " ".join(others)


@pytest.mark.parametrize(
    ("data", "notice"),
    [
        ("name,amount\nMüller,1234.5\nAda,\n", ""),
        ("name,amount\rMüller,1.2345E+03\rAda\r", ""),
        ('name,amount,\nMüller,"1,234.50",\n,,\nAda, ,\n', ""),
        ("name,amount\nMüller ,1234.5 \nAda,#DIV/0!\n", '"#DIV/0!" was read as null'),
        ("name;amount\nMüller;1.234,5\nAda;\n", ""),
        ("name\tamount\nMüller\t1234.5\nAda\t\n".encode("utf-16"), ""),
        ("name,amount\nMüller,1234.5\nAda,\n".encode("cp1252"), "read as cp1252"),
        ("name,amount\nMüller,1234.5\nAda,N/A\n", '"N/A" was read as null'),
        ("Sales,\n,\nname,amount\nMüller,1234.5\nAda,\n", 'above the header: "Sales"'),
        ("Sales, north\nname;amount\nMüller;1234,5\nAda;\n", '"Sales, north"'),
        ("# Sales, north\n# 2024\nname,amount\nMüller,1234.5\nAda,\n", "2 rows above"),
        ("# Sales, north\nname,amount\nMüller,1234.5\nAda,\n", "1 row above"),
        ("Exported,2024\nname,amount\nMüller,1234.5\nAda,\n", '"Exported 2024"'),
    ],
)
async def test_each_way_of_saving_gives_the_same_records(agent, server, data, notice):
    records, said = await read(agent, data)
    assert records == PLAIN
    assert notice in said if notice else not said
    assert "Müller" in await agent.ok("/open t.csv")
    assert notice in await agent.ok(f"/open {server.route('/t', data, type='text/csv')}")
    assert "Müller" in await agent.ok("/open t.csv | grep Müller")


@pytest.mark.parametrize(
    ("data", "values", "notice"),
    [
        ("n,x\na,98765\nb,01234\n", ["98765", "01234"], ""),
        ("n,x\na,+4930123456\nb,+331234567\n", ["+4930123456", "+331234567"], ""),
        ('n,x\na,"1,234"\nb,5\n', [1234, 5], '"1,234" was read as 1234'),
        ("n;x\na;1,234\nb;5\n", [1.234, 5], '"1,234" was read as 1.234'),
        ("n;x;y\na;1.234;7,25\nb;5;1\n", [1234, 5], '"1.234" was read as 1234'),
        ('n,x\na,"7,25"\nb,5\n', [7.25, 5], '"7,25" was read as 7.25'),
        ("n,x\na,5\nb,soon\n", ["5", "soon"], 'is text, not numbers, since it holds "soon"'),
        ("n,x\na,$5\nb,$6\n", ["$5", "$6"], "is text"),
        ("n,x\na,NA\nb,DE\n", ["NA", "DE"], ""),
        ("n,x\na,5\nTotal,5\n", [5, 5], "may be a total"),
        ("x\n5\n6\n", [5, 6], ""),
        (",x\n0,a\n1,b\n", ["a", "b"], ""),
        ("x,\na,5\nb,6\n", ["a", "b"], ""),
        ("x,7\na,5\n", ["a"], "it may be data"),
        ("n,x\n", [], 'No rows under the header "n x"'),
    ],
)
async def test_a_column_has_one_type_and_a_doubt_is_told(agent, data, values, notice):
    records, said = await read(agent, data)
    assert [record["x"] for record in records] == values
    assert notice in said if notice else not said


async def test_a_malformed_table_names_its_row(agent, server):
    agent.write("t.csv", "n,x\na,5\nDoe, J,6\n")
    assert "row 2 has more cells" in (await agent("/open t.csv | jq .")).content
    url = server.route("/t", "n,x\na,5\nDoe, J,6\n", type="text/csv")
    assert "row 2 has more cells" in await agent.ok(f"/open {url}")


async def test_a_script_is_told_of_a_guess(agent):
    agent.write("t.csv", "n;x\na;1,234\n")
    assert '"1,234" was read as 1.234' in await agent.ok('/py len(read_rows("t.csv"))')


def test_a_spreadsheet_s_cells_keep_their_types():
    rows = [["Stock"], ["id", "id", "ok"], ["7", Number("1.234"), True], ["8", "2", None, "late"]]
    records = list(read_table(rows, typed=True).records())
    assert records == [
        {"id": "7", "id_2": "1.234", "ok": True, "column_4": None},
        {"id": "8", "id_2": "2", "ok": None, "column_4": "late"},
    ]
    assert [type(records[1][name]) for name in ("id", "id_2")] == [str, Number]


async def test_columns_keep_their_order_around_gaps(agent, server):
    url = server.route("/t", "name,Q1,Q2\nAda,,2\nLin,3,\n", type="text/csv")
    assert "|name|Q1|Q2|" in await agent.ok(f"/open {url}")


async def test_a_view_shows_which_rows_have_a_url(agent, server):
    link = f"{server.url}/a/long/address"
    rows = [{"id": n, "title": f"T{n}", "self": link, "site": None} for n in range(3)]
    rows[1]["site"], rows[2]["pull"] = link, {"url": link}
    view = await agent.ok(f"/open {server.route('/t', rows)}")
    assert "|id|title|site|pull|\n|-|-|-|-|\n|0|T0|||\n|1|T1|(URL)||\n|2|T2||(URL)|" in view


async def test_a_url_that_is_the_answer_is_shown(agent, server):
    await agent.install("web", f"```act.href\nCLI echo Result: {server.url}/cart\n```\n")
    assert f"Result: {server.url}/cart" in await agent.ok("/tool:web.href")


async def test_no_claim_is_made_of_rows_that_were_not_read(agent):
    rows = [{"id": n, "error": "lost" if n >= 39_000 else None} for n in range(40_000)]
    agent.write("t.json", json.dumps(rows))
    view = await agent.ok("/open t.json")
    assert "only the first" in view
    assert "empty" not in view


async def test_notes_above_and_below_a_table_do_not_hide_its_header(agent):
    rows = "".join(f"n{age},{age},x\n" for age in range(5))
    records, said = await read(agent, f"at,,the top\nname,age,job\n{rows},the end,\n")
    assert list(records[0]) == ["name", "age", "job"]
    assert "Skipped 1 row" in said
