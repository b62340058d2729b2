import pytest

ISSUES = {
    "listIssues": ("GET", "List the issues of a repository"),
    "createIssue": ("POST", "Create an issue"),
    "deleteIssue": ("DELETE", "Delete an issue"),
    "getUserAvatar": ("GET", ""),
}


def actions(declared, host="api.example"):
    return "".join(
        f'```act.{name}\n{verb} https://{host}/v1\n  description: "{about}"\n'
        '  page_size: integer "Rows a page"\n```\n'
        for name, (verb, about) in declared.items()
    )


async def rows(agent, words, /, **caller):
    lines = (await agent.ok(f"/find {words}", **caller)).splitlines()
    return [line.partition(" — ")[0] for line in lines if line.startswith("/")]


@pytest.fixture
async def trackers(agent):
    await agent.install("forge", actions(ISSUES), "description: Code hosting\n")
    await agent.install("desk", actions(ISSUES, "api.helpwell.example"), "description: Support\n")


@pytest.mark.parametrize(
    ("words", "first"),
    [
        ("forge delete issue", "/tool:forge.deleteIssue"),
        ("DESK deleting Issues", "/tool:desk.deleteIssue"),
        ("Get rid of that ticket in Forge, please.", "/tool:forge.deleteIssue"),
        ("helpwell new issue", "/tool:desk.createIssue"),
        ("code hosting user avatar", "/tool:forge.getUserAvatar"),
        ("forge", "/open app:forge"),
        ("undo my edit", "/undo"),
    ],
)
async def test_the_best_row_comes_first(agent, trackers, words, first):
    assert (await rows(agent, words))[0].startswith(first)


async def test_rows_are_few_runnable_and_without_parameters(agent):
    await agent.install(
        "big", actions({f"get{n}": ("GET", "Get a thing " * 30) for n in range(90)})
    )
    content = await agent.ok("/find thing")
    assert (len(await rows(agent, "thing")), "page_size" in content) == (8, False)
    assert len(content) < 900
    assert "page_size" in await agent.ok(f"{(await rows(agent, 'thing'))[0]} --help")


async def test_an_undescribed_action_is_summarised_by_its_page(agent):
    page = "- `/act.a --x N` — Polish brass\n\n```act.a\nCLI true\n```\n"
    await agent.install("ship", page + "## Coil ropes\n\n```act.b\nCLI true\n```\n")
    assert "/tool:ship.a — Polish brass" in await agent.ok("/find brass")
    assert "/tool:ship.b — Coil ropes" in await agent.ok("/find rope")


@pytest.mark.parametrize(
    "words", ['"', "a OR", "NEAR(x y)", "issue* -x ^y", "§1", "の", "x " * 9000]
)
async def test_words_are_never_query_syntax(agent, trackers, words):
    assert (await agent(f"/find {words}")).code != "INTERNAL_ERROR"


async def test_accents_and_unspaced_scripts_are_found(agent):
    await agent.install(
        "w", actions({"a": ("GET", "Résumé upload"), "b": ("GET", "天気予報を取得")})
    )
    assert (await rows(agent, "resume"))[0] == "/tool:w.a"
    assert await rows(agent, "予報") == ["/tool:w.b"]


async def test_words_and_a_url_search_that_site(agent, trackers, server):
    await agent(f"/find forge issue {server.url}/")
    assert server.requests


async def test_an_agent_finds_only_its_own_apps(agent, trackers):
    assert await rows(agent, "forge avatar", agent="other") == []


async def test_the_app_hub_stays_small_and_holds_the_whole_list(agent):
    assert "weather" in await agent.ok("/open app")
    for number in range(120):
        agent.write(
            f"all/{number}/SKILL.md", f"---\nname: skill-{number:03}\ndescription: S\n---\n"
        )
    await agent.ok("/install all")
    hub = await agent.ok("/open app")
    assert hub.startswith("120 apps") and len(hub) < 1400 and "skill-119" not in hub
    assert "@out-1" in hub
    assert "skill-119 — S" in await agent.ok("/open @out-1 | grep 119")


async def test_a_bundled_app_installs_by_name_unless_a_path_has_it(agent, page):
    assert (await agent.ok("/install weather")).startswith("Installed app:weather")
    agent.write("git/string.md", page())
    assert (await agent.ok("/install git")).startswith("Installed app:tides")


async def test_replacing_and_removing_apps_leaves_no_trace_in_the_ranking(agent, trackers):
    def counts():
        return agent.runtime.services.database.execute("SELECT * FROM term_counts").fetchall()

    before = counts()
    await agent.install("extra", actions({"polish": ("PUT", "Polish an issue")}))
    await agent.ok("/install forge")
    await agent.ok("/uninstall extra")
    assert counts() == before


async def test_an_app_that_is_named_outranks_a_verb_however_large_it_is(agent):
    many = {f"get{n}": ("GET", "Get a forge thing") for n in range(300)}
    await agent.install("forge", actions(many | {"shut": ("PUT", "Edit or close an open issue")}))
    assert (await rows(agent, "forge close"))[0] == "/tool:forge.shut"
