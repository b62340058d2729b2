KEY = "sk-live-Zq81hTTy72bbQm40XwPLk9"


async def test_a_shortened_heading_or_label_shows_no_part_of_a_secret(agent):
    await agent.ok(f"/set $KEY = {KEY}", topic="app:weather")
    headings = (f"## {'word ' * n}{KEY}{end}\n\n" for n in range(17) for end in ("", f" {{#i{n}}}"))
    agent.write("a.md", f"[{KEY}](b.md) [a {KEY}](c.md)\n\n" + "".join(headings))
    for command in ("/open a.md", "/outline", "/grep word", "/nav scaffold"):
        assert "sk-l" not in (await agent.ok(command)).lower()
