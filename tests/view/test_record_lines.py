import json
import random

import pytest

from string_runtime.body import Body
from string_runtime.formats.data.record_lines import record_lines

ISSUE = json.dumps({f"f{n}": n for n in range(20)} | {"labels": [{"name": "bug " * 99}]})


def lines(text):
    body = record_lines(Body.of(text))
    if body is None:
        return None
    *found, last = body.text().split("\n")
    assert last == ""
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[]", []),
        (" {} ", ["{}"]),
        (
            '\ufeff[{"a": 1.10}, 1e999,\r\n [\r\n\t"},{"\r\n ]]\n',
            ['{"a": 1.10}', "1e999", '["},{"]'],
        ),
        (r'["M\u00fcller\/\ud83d\ude00"]', ['"Müller/😀"']),
        (r'["\\u00fc\\\u0022\u005c\u000a\ud83d"]', [r'"\\u00fc\\\u0022\u005c\u000a\ud83d"']),
        ('{"data":{"items":[{"a":1},{"a":2}]}}', ['{"a":1}', '{"a":2}']),
        ('{"d": {"l": [{}], "n": 1}, "tags": ["x"]}', ["{}", '{"d": {"n": 1}, "tags": ["x"]}']),
        ('{"x": {"a": 1}, "y": {"a": 2}}', ['{"x": {"a": 1}}', '{"y": {"a": 2}}']),
        ('{"x": {"a": 1}, "y": {"b": 2}}', ['{"x": {"a": 1}, "y": {"b": 2}}']),
        (ISSUE, [ISSUE]),
    ],
)
def test_records(text, expected):
    assert lines(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "7",
        '"a"',
        "{}\n{}",
        "[INFO]",
        "[1] up",
        "[1,]",
        "[1 2]",
        "[1}",
        "[NaN]",
        '{"a":',
        "[" * 9999,
    ],
    ids=lambda text: text[:9],
)
def test_other_text_has_none(text):
    assert lines(text) is None


@pytest.mark.parametrize("seed", range(60))
def test_every_record_is_one_line_wherever_the_window_ends(seed, monkeypatch):
    monkeypatch.setattr("string_runtime.formats.data.record_lines._WINDOW", 64)
    pick = random.Random(seed)

    def value(depth):
        kind = pick.randrange(4 if depth else 2)
        if kind == 0:
            return pick.choice([None, True, -1.5e-7, 10**30])
        if kind == 1:
            return "".join(pick.choices('{}[],:"\\/u \n\0ü😀\u2028', k=pick.choice([3, 200])))
        parts = [value(depth - 1) for _ in range(pick.randrange(5))]
        return parts if kind == 2 else {f"}}{n}": part for n, part in enumerate(parts)}

    records = [{"id": n, "v": value(3)} for n in range(pick.randrange(1, 20))]
    for whole, rest in [(records, []), ({"a": {"items": records}, "n": 1}, [{"n": 1}])]:
        text = json.dumps(whole, indent=pick.choice([None, 1]), ensure_ascii=pick.random() < 0.5)
        assert list(map(json.loads, lines(text))) == records + rest
        assert lines(text[: pick.randrange(len(text))]) is None
