"""FlexGet, a download manager whose HTTP API few people use: lists of films and of downloads."""

import itertools
import json
import random

from benchmarks.tasks import software
from benchmarks.tasks.world import JsonClient, State, World, query

_FIRST_WORDS = ("Amber", "Silent", "Hollow", "Last", "Paper", "Winter", "Iron", "Distant", "Salt")
_SECOND_WORDS = ("Harbour", "Orchard", "Signal", "Meridian", "Lantern", "Crossing", "Tide", "Atlas")
_ENDINGS = ("", " Returns", " at Dawn", " in Exile", " Affair")
_FILM_COUNTS = {"family": 30, "watchlist": 170, "seen": 120}
_DOWNLOAD_COUNTS = {"archive": 20, "inbox": 140}

_CONFIG = """\
tasks: {{}}
schedules: no
web_server: {{bind: 127.0.0.1, port: {port}, web_ui: no}}
"""


def _query(world: World, sql: str) -> list[dict]:
    return query(world.data / "flexget" / "db-config.sqlite", sql)


def token(world: World) -> str:
    return _query(world, "SELECT token FROM users")[0]["token"]


def client(world: World) -> JsonClient:
    return JsonClient(world.url("flexget") + "/api", f"Token {token(world)}")


def list_path(world: World, kind: str, name: str) -> str:
    """`kind` is `movie_list` or `pending_list`."""
    return f"/{kind}/{client(world).get(f'/{kind}/?name={name}')[0]['id']}"


def launch(world: World) -> None:
    home = world.data / "flexget"
    (home / "config.yml").write_text(_CONFIG.format(port=world.ports["flexget"]), encoding="utf-8")
    (home / ".config-lock").unlink(missing_ok=True)
    # Some operations look up films or new releases. The manual's server refuses to pass them on.
    proxy = world.url("manual")
    env = {"HOME": str(home), "http_proxy": proxy, "https_proxy": proxy}
    program = software.python_programs("servers") / "flexget"
    world.spawn("flexget", [program, "-c", home / "config.yml", "daemon", "start"], home, env)
    anonymous = JsonClient(world.url("flexget"), "")
    world.await_start("flexget", lambda: anonymous.get("/api/swagger.json"))


def seed(world: World) -> None:
    (world.data / "flexget").mkdir()
    launch(world)
    api = client(world)
    chance = random.Random("flexget")
    words = itertools.product(_FIRST_WORDS, _SECOND_WORDS, _ENDINGS)
    years = {f"The {a} {b}{ending}": chance.randint(1950, 2025) for a, b, ending in words}

    for name, count in _FILM_COUNTS.items():
        made = api.send("POST", "/movie_list/", {"name": name})
        for title in chance.sample(list(years), count):
            # Now and then it is a remake: the same title in another year.
            year = years[title] - chance.choice((0, 0, 0, 0, 0, 0, 0, 21))
            film = {"movie_name": title, "movie_year": year}
            api.send("POST", f"/movie_list/{made['id']}/movies/", film)

    for name, count in _DOWNLOAD_COUNTS.items():
        made = api.send("POST", "/pending_list/", {"name": name})
        path = f"/pending_list/{made['id']}/entries/"
        sizes = chance.sample(range(400, 9000), count)
        for title, size in zip(chance.sample(list(years), count), sizes, strict=True):
            resolution = chance.choice(("720p", "1080p", "2160p"))
            release = f"{title} {years[title]} {resolution}".replace(" ", ".")
            url = f"https://files.example/{release}.mkv"
            entry = api.send("POST", path, {"title": release, "original_url": url, "size_mb": size})
            if chance.random() < 0.3:
                api.send("PUT", f"{path}{entry['id']}/", {"operation": "approve"})


_FILMS = """
SELECT film.id, list.name AS list, title, year
FROM movie_list_movies film JOIN movie_list_lists list ON list.id = list_id
"""
_DOWNLOADS = """
SELECT entry.id, list.name AS list, title, approved, json
FROM wait_list_entries entry JOIN pending_list_lists list ON list.id = list_id
"""


def state(world: World) -> State:
    found = {}
    for table in ("movie_list_lists", "pending_list_lists", "entry_list_lists"):
        for row in _query(world, f"SELECT id, name FROM {table}"):
            found[f"flexget/{table}/{row['id']}"] = row
    for film in _query(world, _FILMS):
        found[f"flexget/film/{film['list']}/{film['id']}"] = film
    for entry in _query(world, _DOWNLOADS):
        entry["size_mb"] = json.loads(entry.pop("json"))["value"]["fields"].get("size_mb")
        found[f"flexget/download/{entry['list']}/{entry['id']}"] = entry
    return found
