import json
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from string_runtime.body import MIB, Body
from string_runtime.formats.data.layout import lay_out
from string_runtime.formats.data.present import present_data
from string_runtime.formats.data.prune import Pruned
from string_runtime.sfmd.values import parse_json
from tests.view.notation import read_back, readable

ROOMY = 10**9
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(40)
LOOKALIKES = [
    *("a|b", "a\\|b", "x\\", "1", "1e5", "true", "null", " a", "a ", "a b", "a,b", "k=v", "a.b"),
    *("(same as a)", "(key)", "(other)", "(2 rows)", "[1]", "{a=1}", '"q"', "|-|-|", "next"),
    *("a\nb: c", "\n|x|y|", "a\u2028b", "\ud800", "é", "it's", "a: b", "-", "", "x" * 700),
    "https://example.org/a",
]
texts = st.sampled_from(LOOKALIKES) | st.text(max_size=5)
keys = st.sampled_from("abcdefgh") | texts.map(lambda text: text[:20])
scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | texts


def containers(inner):
    records = st.dictionaries(st.sampled_from("abc"), inner, min_size=2)
    repeated = inner.map(lambda part: {"first": part, "long_enough": "to be referred to"})
    twins = st.lists(repeated.map(lambda part: {"a": part, "b": part}), min_size=1, max_size=3)
    return (
        st.lists(inner, max_size=4)
        | st.dictionaries(keys, inner, max_size=5)
        | st.lists(records, min_size=2, max_size=4)
        | st.lists(st.dictionaries(keys, inner, max_size=2), min_size=6, max_size=9)
        | st.dictionaries(keys, records, min_size=3, max_size=4)
        | twins
    )


documents = containers(st.recursive(scalars, containers, max_leaves=8)).filter(len)


def shown(value, media="", budget=8000):
    data = value if isinstance(value, str | bytes) else json.dumps(value)
    return present_data(Body.of(data), media, budget)


def issue(number, **more):
    user = {"login": "ada", "id": 7, "type": "User", "url": "https://x.example/ada"}
    record = {"number": number, "title": f"Bug {number}", "state": "open", "user": user}
    return record | {"html_url": f"https://x.example/{number}", "milestone": None} | more


@settings(max_examples=100)
@given(documents)
def test_every_value_can_be_read_back(document):
    value = parse_json(json.dumps(document))
    text = lay_out(Pruned(value, keep_urls=False).node)
    assert text.splitlines() == text.split("\n")[: len(text.splitlines())]
    assert readable(read_back(text)) == readable(value)


@settings(max_examples=40)
@given(documents)
def test_a_view_is_never_longer_than_minified_json(document):
    minified = json.dumps(document, separators=(",", ":"))
    assert len(shown(minified, budget=ROOMY).text) <= len(minified)


def test_records_become_a_table_that_says_common_values_once():
    view = shown({"items": [issue(1), issue(2, title="a|b\nc")], "total": 2})
    assert view.text == (
        "total: 2\n"
        "items (2 rows, each with state=open user={login=ada id=7 type=User})\n"
        "|number|title|\n"
        "|-|-|\n"
        "|1|Bug 1|\n"
        '|2|"a\\|b\\nc"|\n'
        "\n"
        "(empty: milestone; URLs omitted: html_url url)"
    )
    assert (view.omits, view.jq) == (True, ".items[].html_url")


def test_a_repeated_object_is_referred_to():
    record = issue(1)
    assert "closed_by: (same as user)" in shown(record | {"closed_by": record["user"]}).text


def test_numbers_keep_every_digit():
    rows = '{"number":12345678901234567890123,"ratio":1.10},{"number":-0,"ratio":1e400}'
    text = shown(f"[{rows}]").text
    assert "|12345678901234567890123|1.10|\n|-0|1e400|" in text


@pytest.mark.parametrize(
    "reply",
    [
        {"url": "https://x.example/up?sig=1"},
        {"ok": True, "id": 5, "expires": 60, "kind": "put", "to": "https://x.example/up?sig=1"},
        {"status": "done", "files": ["https://x.example/up?sig=1"] * 9},
        [{"href": f"https://x.example/up?sig={n}"} for n in range(5)],
    ],
)
def test_a_url_that_is_the_payload_is_shown(reply):
    assert "https://x.example/up?sig=1" in shown(reply).text


def test_a_table_of_urls_shows_its_names():
    text = shown({f"icon{n}": f"https://x.example/{n}.png" for n in range(200)}).text
    assert re.findall(r"icon\d+", text) == [f"icon{n}" for n in range(200)]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "42",
        '"quoted"',
        "[INFO] started\n[INFO] done\n",
        "[1] 4242\n",
        "[1] [2]",
        '{"a": 1}\nDone.\n',
        '{"cut": [1, 2',
        "[a link](x.md)",
        "Hello, world\nGoodbye, moon\nWell, then\nSo, long\n",
        "12:00:01,123 up\n12:00:02,456 up\n12:00:03,789 up\n12:00:04,000 up\n",
        "name\tstate\tage\na\tup\t1\nb\tup\t2\n",
        "f(a,b)\ng(c,d)\nh(e,f)\ni(g,h)\n",
        "one,\ntwo,\nthree,\nfour,\n",
        b"M\xfcller is in Latin-1\n",
        "\x1b[32mgreen\x1b[0m\n",
        pytest.param("[" * 5000 + "]" * 5000, id="too deep to lay out"),
        pytest.param(json.dumps({"k" * 5000: [{"a": 1}, 2] * 99}), id="too long a path"),
    ],
)
@pytest.mark.parametrize("media", ["", "application/json", "image/png"])
def test_text_is_not_mistaken_for_data(text, media):
    assert shown(text, media) is None


TABLE = "(3 rows, each with city=Brest)\n|id|name|\n|-|-|\n|1|Doe, J|\n|2|Ada|\n|3|Lin|"
CSV = 'id,name,city\n1,"Doe, J",Brest\n2,Ada,Brest\n3,Lin,Brest\n'
NAMES = enumerate(["Doe, J", "Ada", "Lin"], 1)
ROWS = [{"id": number, "name": name, "city": "Brest"} for number, name in NAMES]


@pytest.mark.parametrize(
    ("text", "media"),
    [
        (CSV, ""),
        ("\ufeff" + CSV.replace("\n", "\r\n\r\n"), "text/CSV; charset=utf-8"),
        ('id, name, city\n1, "Doe, J", Brest\n  \n2, Ada, Brest\n3, Lin, Brest', "text/csv"),
        ("id;name;city\n1;Doe, J;Brest\n2;Ada;Brest\n;;\n3;Lin;Brest", "text/csv"),
        ("sep=|\r\nid|name|city\r\n1|Doe, J|Brest\r\n2|Ada|Brest\r\n3|Lin|Brest", "text/csv"),
        ("sep=,\n" + CSV, "text/csv"),
        ("id\tname\tcity\n1\tDoe, J\tBrest\n2\tAda\tBrest\n3\tLin\tBrest", "text/csv"),
        ("\r\n".join(map(json.dumps, ROWS)), ""),
        ("\n\n".join(json.dumps(row, indent=2) for row in ROWS), "text/plain"),
        ("\ufeff" + json.dumps(ROWS), "text/html"),
    ],
)
def test_each_format_gives_the_same_table(text, media):
    assert shown(text, media).text == TABLE


def test_a_title_is_not_taken_for_a_header():
    view = shown("Report,,\n" + CSV, "text/csv")
    assert (view.text, view.notices) == (TABLE, ('Skipped 1 row above the header: "Report".',))


def test_utf16_text_says_how_to_read_it():
    assert shown("a,b".encode("utf-16"), "").text == "UTF-16 text, which /edit FILE shows, 8 B"


def test_binary_data_is_described_and_an_image_returned():
    assert shown(b"PK\x03\x04" + bytes(2000), "text/plain").text == (
        "Binary data: application/zip, 2.0 KB"
    )
    assert shown(bytes(9), "application/x\nnext: /exec id").text == "Binary data: unknown type, 9 B"
    image = shown(PNG, "application/octet-stream").image
    assert (image.media_type, image.data) == ("image/png", PNG)
    assert shown(PNG + bytes(5 * MIB)).image is None


def test_a_view_over_the_budget_begins_with_the_shape():
    view = shown({"items": [issue(n) for n in range(500)], "cursor": "c9"}, budget=2000)
    first, *_ = lines = view.text.split("\n")
    assert first.startswith("(JSON, 96 KB: {items: [500 × {number, title, state, user: {login,")
    assert "cursor: c9" in lines[:4]
    assert (lines[-1], view.partial) == ("|499|Bug 499|", False)


ROW = json.dumps(issue(1, note="é😀"), ensure_ascii=False).encode()
LARGE = {
    "array": (b'{"items":[', ROW + b",", ROW + b'],"cursor":"c9"}'),
    "lines": (b"", ROW + b"\n", b""),
    "csv": (b"id,name,note\n", b'1,Ada,"a\nb"\n', b""),
    "numbers": (b"[", b"1234567890" * 9 + b",", b"1]"),
    "string": (b'{"id":1,"content":"', b"ab\\u00e9\\\\", b'"}'),
    "keys": (b"{", b'"k":"' + b"v" * 400 + b'",', b'"z":1}'),
}


@pytest.mark.parametrize("kind", LARGE)
def test_a_large_body_is_sampled_in_little_memory(kind):
    start, unit, end = LARGE[kind]
    body = Body.joined([start, *[unit * (MIB // len(unit))] * 40, end])
    tracemalloc.start()
    try:
        view = present_data(body, "", 8000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert view.partial
    assert "(only the first " in view.text
    assert peak < 30 * MIB


def test_a_large_script_is_not_mistaken_for_json():
    assert shown('{"a": 1, ' + "b: 2, " * 400_000 + "}") is None


def test_a_sample_counts_its_rows_and_keeps_what_follows_them():
    view = shown({"items": [issue(n) for n in range(15_000)], "cursor": "c9"})
    assert "[15,000 × {number" in view.text
    assert "\ncursor: c9\n" in view.text
