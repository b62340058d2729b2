import pytest

SKELETON = "# Page\n\n[!include:intro]()\n\n[!include:more](extra/more.md)\n"
COMPILED = (
    "# Page\n\n<!-- #intro -->\nHello\n<!-- /intro -->\n\n<!-- #more -->\nMore\n<!-- /more -->\n"
)


@pytest.fixture
def page(agent):
    agent.write("page.md.source/intro.md", "Hello\n")
    agent.write("extra/more.md", "---\ntitle: More\n---\nMore\n")
    return agent.write("page.md", SKELETON)


async def test_what_new_writes_works_as_it_is(agent, sfmd):
    assert sfmd("new", "My app")[1].startswith("Created My app/string.md.")
    sfmd("new", "hi.md", "--type", "tool")
    sfmd("new", "blog", "--type", "site")
    assert sfmd("check", "--strict") == (0, "No problems in 5 pages.\n")
    assert sfmd("build", "blog", "--strict")[0] == 0
    agent.write("a.txt", "one two")
    await agent.ok("/install 'My app'")
    await agent.ok("/install hi.md")
    assert "2 words" in await agent.ok("/tool:My-app.count a.txt")
    assert "Hello, world." in await agent.ok("/tool:hi")


def test_new_overwrites_nothing(agent, sfmd):
    mine = agent.write("blog/menu.md", "mine")
    assert sfmd("new", "blog", "--type", "site")[0] == 1
    assert (list(mine.parent.iterdir()), mine.read_bytes()) == ([mine], b"mine")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_compile_puts_the_parts_into_the_page(page, sfmd, end):
    page.write_bytes(SKELETON.replace("\n", end).encode())
    assert sfmd("compile", "page.md", "-o", "-") == (0, COMPILED.replace("\n", end))
    assert sfmd("compile", "page.md")[0] == sfmd("compile", ".")[0] == 0
    assert page.read_bytes().decode() == COMPILED.replace("\n", end)
    assert sfmd("check", "page.md", "--strict")[0] == 0


def test_edits_on_either_side_are_replaced_only_by_force(agent, page, sfmd):
    sfmd("compile", "page.md")
    part = agent.write("page.md.source/intro.md", "Edited\n")
    for verb in ("compile", "extract"):
        assert "differ from their parts: #intro" in sfmd(verb, "page.md")[1]
    sfmd("compile", "page.md", "--force")
    assert page.read_bytes().decode() == COMPILED.replace("Hello", "Edited")
    agent.write("page.md", COMPILED)
    sfmd("extract", "page.md", "--force")
    assert part.read_bytes() == b"Hello\n"
    assert page.read_bytes().decode() == SKELETON.replace("extra/more.md", "")
    assert sfmd("compile", "page.md", "-o", "-")[1] == COMPILED


@pytest.mark.parametrize("include", ["[!include:gone]()", "[!include:x](../outside.md)"])
def test_a_page_that_cannot_be_compiled_is_left_alone(agent, page, sfmd, include):
    (agent.workspace.parent / "outside.md").write_bytes(b"outside")
    page.write_bytes(include.encode())
    status, printed = sfmd("compile", "page.md")
    assert (status, printed.startswith("sfmd: page.md:1: ")) == (1, True)
    assert page.read_bytes() == include.encode()


def test_unused_parts_are_included_or_deleted(agent, page, sfmd):
    agent.write("page.md.source/spare.md", "Spare\n")
    assert sfmd("fix", "page.md") == (0, "Included page.md.source/spare.md.\n")
    assert sfmd("clean", "page.md") == (0, "Deleted nothing.\n")
    agent.write("page.md", SKELETON)
    assert sfmd("clean", "page.md") == (0, "Deleted page.md.source/spare.md.\n")
    assert sfmd("check", "page.md") == (0, "No problems in 1 page.\n")
