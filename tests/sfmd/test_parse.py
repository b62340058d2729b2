import html
import json
import re

import pyromark
import pytest
from hypothesis import given
from hypothesis import strategies as st

from string_runtime.sfmd.parse import parse

PAGE = """---
name: shelf
version: 1.10
description: Lend books: quickly
requires: [CARD]
---
[!nav:side](nav.md)

# Shelf

<!-- #rules -->
Be [@kind kind](https://example.org/kind).
<!-- /rules -->

```act.lend
POST https://example.org/loans
  n: number (optional, max:9) 
  dry-run: boolean
  days: number = 5
```

```act.lend.response
Lent {n}.
```
"""  # noqa: W291


def summary(source):
    document = parse(source)
    return (
        document.frontmatter.name,
        document.frontmatter.version,
        document.frontmatter.description,
        document.frontmatter.requires,
        {
            name: [each.name for each in action.parameters]
            for name, action in document.actions.items()
        },
        list(document.templates),
        list(document.regions),
        document.shortcuts,
        [each[:3] for each in document.directives],
        document.problems,
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "\n\n" + text.rstrip(),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.replace("name:", "Name:"),
    ],
)
def test_a_page_reads_the_same_however_it_was_saved(save):
    assert summary(save(PAGE).encode()) == (
        "shelf",
        "1.10",
        "Lend books: quickly",
        ("CARD",),
        {"lend": ["n", "dry-run", "days"]},
        ["lend"],
        ["shelf", "rules"],
        {"kind": "https://example.org/kind"},
        [("nav", "side", "nav.md")],
        (),
    )


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("```act.a\nCLI x\n  n: numbr (requierd)\n```", 3, "numbr"),
        ("# T\n\n```act.a\nCLI x\n", 3, "never closed"),
        ("```act.a\nCLI x\n\n```act.b\nCLI y\n```\n", 1, "never closed"),
        ("```act.a\nCLI x\n```\n```act.a\nCLI y\n```", 4, "second fence"),
        ("```act.a.response\nhi\n```", 1, "has no action"),
        ("```act.a b\nCLI x\n```", 1, "does not name"),
        ("<details>\n```act.a\nCLI x\n```\n</details>", 2, "HTML block"),
        ("```act.a\nCLI x\n```\n```act.a.response\nend:\n```", 5, "closes no loop"),
        ("```act.a\nCLI x\n```\n```act.a.response\nfor: i in items\nend:\n```", 5, "Cannot loop"),
        (
            "```act.a\nCLI x\n```\n```act.a.response\n{_view_chars} = {Response.body}\n```",
            5,
            "cannot set",
        ),
        ("text\n\n<!-- #a -->\n", 3, "never closed"),
        ("[!include](a.md)", 1, "needs an id"),
        ("---\nname: a\nlist:\n - a\n b: c\n---\n", 5, "not YAML"),
        ("---\nname: a\n# Title\n", 1, "not closed"),
    ],
)
def test_a_fault_is_an_error_with_its_line_and_disables_the_action(text, line, cause):
    document = parse(text.encode())
    assert document.errors[0].line == line
    assert cause in document.errors[0].cause
    assert "a" not in document.actions


def test_each_heading_has_its_own_address_and_code_is_not_a_heading():
    source = (
        "## Café\n\n```sh\n# comment\n```\nend\n\n## Notes\n## Notes\nBrew {#go}\n---\n".encode()
    )
    regions = parse(source).regions
    assert list(regions) == ["café", "notes", "notes-2", "go"]
    assert source[regions["café"].start : regions["café"].end].endswith(b"end\n\n")


def test_nothing_inside_code_or_a_comment_is_sfmd():
    source = b"""````md
<!-- #a -->
[!nav:m](x.md)
[@id Label](x.md)
```act.x
CLI id
```
````

<!--
[!include:b](y.md)
-->

> ```act.y
> CLI id
> ```
"""
    document = parse(source)
    assert not (document.actions or document.directives or document.regions or document.shortcuts)
    assert not document.problems


@pytest.mark.parametrize("info", ["", "json"])
def test_a_response_may_hold_a_code_sample(info):
    source = f"```act.a\nCLI x\n```\n\n```act.a.response\nWrite:\n\n```{info}\n# Cut\n```\n\nnext: /act.b\n```\n\n```act.b\nCLI y\n```\n"  # noqa: E501
    document = parse(source.encode())
    assert list(document.actions) == ["a", "b"]
    assert not document.regions
    assert [step.text for step in document.templates["a"].all("next")] == ["/act.b"]


PIECES = [
    "```act.a\n",
    "```act.a.response\n",
    "```\n",
    "CLI x {v}\n",
    "  v: string\n",
    "---\n",
    "a: b\n",
]
PIECES += [
    "<!-- #a -->\n",
    "<!-- /a -->\n",
    "[!include:a](b)\n",
    "[@a b](c)",
    "# é\n",
    "> ",
    "- ",
    "\r",
]
PIECES += ["for: i in body\n", "end:\n", "http://a.b/(c)", "[a]: b\n", "[a][]", "![", "](d)", "\n"]


@given(st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3), max_size=30))
def test_any_bytes_parse_into_spans_that_lie_within_them(pieces):
    source = b"".join(pieces)
    document = parse(source)
    spans = [*document.hidden, *(link[:2] for link in document.links)]
    spans += [(region.start, region.end) for region in document.regions.values()]
    assert all(0 <= start <= end <= len(source) for start, end in spans)


def words(markdown):
    """The text that a reader sees, with links as their labels and URLs left out."""
    rendered = pyromark.html(
        markdown,
        options=pyromark.Options.ENABLE_TABLES,
        broken_link_callback=lambda link: ("x", "") if link["reference"].startswith("@") else None,
    )
    return html.unescape(re.sub(r"<[^<>]*>", "", rendered))


async def test_every_commonmark_example_is_valid_and_keeps_its_text(agent, corpus):
    examples = json.loads((corpus / "commonmark/examples.json").read_text(encoding="utf-8"))
    assert len(examples) > 600
    for example in examples:
        markdown = example["markdown"]
        assert not parse(markdown.encode()).problems, markdown
        agent.write("example.md", markdown)
        lines = (await agent.ok("/open example.md")).split("\n")[2:-1]
        shown = words("\n".join(lines) + "\n")
        if "http" not in markdown:
            assert shown.split() == words(markdown).split(), markdown
            continue
        for word in re.findall(r"\w+", re.sub(r"https?://\S+", " ", words(markdown))):
            assert word in shown, markdown
