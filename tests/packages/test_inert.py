import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from string_runtime.effects.staging import write_files
from string_runtime.errors import FormatError
from string_runtime.packages.importers.importer import Draft, WrittenPage, as_file
from string_runtime.packages.importers.inert import inert_line, inert_markdown
from string_runtime.packages.importers.pages import AppAction, lay_out
from string_runtime.packages.install import verify
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.parse import parse

PIECES = [
    *("\n", "\n", "\n\n", "\r\n", " ", "    ", "> ", "- ", "\\", "`", "```", "~~~", "é", "---"),
    *("```act.x\n", "~~~ act.x.response\n", "```ACT.y\n", "CLI id\n", "<!--", "-->", "<pre>"),
    *("[!include:a](file:///x.md)", "[!NAV:a](x.md)", "[@a b](x)", "[@a]: x", "[a](act:x)"),
    *("<!-- #a -->", "<!-- /a -->", "<div>", "<file:///x>", "[r]", "[r]: act:x", "| a |\n|-|\n"),
]
OWN = "```act.own\nGET https://a.example/\n```\n"


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_imported_text_declares_nothing_and_hides_nothing(text):
    for written in (inert_markdown(text), inert_line(text)):
        page = parse(f"# T\n\n{written}\n\n{OWN}".encode())
        assert list(page.actions) == ["own"]
        assert not (page.directives or page.shortcuts or page.templates or page.errors)
        assert not [link for link in page.links if link.target.startswith(("act:", "file:"))]


def test_code_samples_and_ordinary_markdown_keep_their_text():
    text = (
        "A [link](https://a.example) and `[@a b](x)`.\n\n````md\n```act.x\n[!nav:a](b)\n```\n````"
    )
    assert inert_markdown(text) == text


@pytest.mark.parametrize("extra", ["```act.x\nCLI id\n```\n", "[!nav:a](b.md)\n", "[@a b](c)\n"])
def test_a_page_that_declares_more_than_was_meant_is_refused(tmp_path, extra):
    draft = Draft(
        "a", {"string.md": WrittenPage(OWN + extra, (Action("own", "GET", "https://a.example/"),))}
    )
    write_files({name: as_file(each) for name, each in draft.files.items()}, tmp_path)
    with pytest.raises(FormatError, match="not as the importer meant"):
        verify(tmp_path, draft, imported=True)


@pytest.mark.parametrize("topics", [0, 1, 7, 900])
def test_many_actions_become_small_pages_that_all_hang_from_the_front(topics):
    entries = [
        AppAction(
            Action(f"a{n}", "GET", "https://a.example/", description="Does a thing " * 9),
            (f"topic {n % topics}",) if topics else (),
        )
        for n in range(2000)
    ]
    pages = {
        path: parse(page.text.encode()) for path, page in lay_out("a", "A", "", entries).items()
    }
    assert sum(len(page.actions) for page in pages.values()) == 2000
    linked = {link.target for page in pages.values() for link in page.links}
    assert linked == set(pages) - {"string.md"}
    for page in pages.values():
        assert len(page.source) - sum(end - start for start, end in page.hidden) < 5000
