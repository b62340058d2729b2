import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import string_runtime

APPS = Path(string_runtime.__file__).with_name("apps")


async def test_weather_as_in_the_paper(agent, server):
    page = (APPS / "weather/string.md").read_text(encoding="utf-8")
    for host in ("https://geocoding-api.open-meteo.com", "https://api.open-meteo.com"):
        page = page.replace(host, server.url)
    agent.write("apps/weather/string.md", page)
    place = {"name": "Seoul", "admin1": "Seoul", "country": "South Korea"}
    server.route("/v1/search", {"results": [{**place, "latitude": 37.57, "longitude": 126.98}]})
    current = {"time": "2026-08-28T13:00", "temperature_2m": 27.8, "wind_speed_10m": 5.5}
    daily = {"time": ["2026-08-28"], "temperature_2m_max": [30.1]}
    reading = {"current": {**current, "wind_direction_10m": 113}, "daily": daily}
    server.route("/v1/forecast", {**reading, "timezone_abbreviation": "GMT+9"})

    assert "Installed app:weather" in await agent.ok("/install --app ./apps/weather/string.md")
    page = await agent.ok("/open", "app:weather")
    assert "[actions] /find_city, /current, /forecast\n\n# Weather" in page
    assert "South Korea: 37.57 126.98" in await agent.ok("/find_city Seoul", "app:weather")
    now = await agent.ok("/act.current --latitude 37.57 --longitude 126.98", "app:weather")
    assert now.startswith("## Current Weather\n\n- **Temperature:** 27.8°C")
    assert "- **Wind:** 5.5 km/h @ 113°\n" in now
    assert "- **Observed at:** 2026-08-28T13:00 (GMT+9)\n" in now
    assert "30.1" in await agent.ok("/forecast -33.9 18.4 --days 1", "app:weather")
    query = parse_qs(urlsplit(server.requests[-1].path).query)
    assert (query["latitude"], query["forecast_days"]) == (["-33.9"], ["1"])

    at = {"latitude": 1.29, "longitude": 103.85}
    places = [{"name": "Singapore", "country": "Singapore", **at}, {"name": "Hong Kong", **at}]
    server.route("/v1/search", {"results": places})
    found = await agent.ok("/find_city Singapore", "app:weather")
    assert "- Singapore, Singapore: 1.29 103.85\n- Hong Kong: 1.29 103.85\n" in found
    for nothing in ({"generationtime_ms": 0.5}, {"results": []}):
        server.route("/v1/search", nothing)
        assert (await agent.ok("/find_city Xyz", "app:weather")).startswith(
            "No place is named Xyz."
        )


async def test_git(agent):
    identity = "[user]\nname = tests\nemail = tests@example.org\n"
    (agent.home / ".gitconfig").write_text(identity, encoding="utf-8")
    subprocess.run(["git", "init", "-q"], cwd=agent.workspace, check=True)
    agent.write("a b.txt", "one\n")
    await agent.ok("/install git")
    assert '?? "a b.txt"' in await agent.ok("/open app:git")
    await agent.ok('/commit "It\'s the first"')
    agent.write("a b.txt", "two\n")
    assert "tests: It's the first" in await agent.ok("/log --grep first")
    assert "-one\n+two" in await agent.ok("/diff 'a b.txt'")
    assert "+one" in await agent.ok("/show")
    assert "1) two" in await agent.ok("/blame 'a b.txt'")
    assert not (await agent("/show --commit=--output=written")).ok
    assert not (agent.workspace / "written").exists()


async def test_survey(agent):
    agent.write("src/a.py", "pass\n# TODO: name it\n")
    agent.write("src/b.md", "x" * 2000)
    await agent.ok("/install survey")
    assert "src/a.py#L2" in await agent.ok("/tool:survey.todos")
    assert (await agent.ok("/tool:survey.largest -n 1")).startswith("- src/b.md: 2.0 KB\nnext:")
    assert ".py" in await agent.ok("/tool:survey.kinds src")
    assert (await agent("/tool:survey.kinds nowhere")).code == "EXIT_1"
