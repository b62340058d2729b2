"""Kinto, a JSON store that pages by a `Next-Page` header: a depot's products and suppliers."""

import base64
import random
from functools import cache

from benchmarks.tasks import software
from benchmarks.tasks.world import JsonClient, State, World

USERNAME = "clerk"
PASSWORD = "k7Qw2mXv9pLr4TzB"
DEPOT = "/buckets/depot/collections"
_BATCH_SIZE = 25
_CATEGORIES = ("lighting", "plumbing", "paint", "garden", "fasteners", "timber", "tools", "tiles")
_COUNTRIES = ("Portugal", "Poland", "Sweden", "Italy", "Spain")

_CONFIG = """\
[server:main]
use = egg:waitress#main
host = 127.0.0.1
port = {port}
[app:main]
use = egg:kinto
kinto.storage_backend = kinto.core.storage.memory
kinto.cache_backend = kinto.core.cache.memory
kinto.permission_backend = kinto.core.permission.memory
kinto.userid_hmac_secret = benchmark
kinto.paginate_by = 100
multiauth.policies = basicauth
"""


@cache
def suppliers() -> list[dict]:
    chance = random.Random("suppliers")
    names = [
        f"{first} {second}"
        for first in ("Alder", "Basalt", "Cobalt", "Dune", "Ember", "Fjord")
        for second in ("Works", "Trading", "Mills", "Supply", "Foundry")
    ]
    return [
        {
            "id": f"sup-{number:02}",
            "name": name,
            "country": chance.choice(_COUNTRIES),
            "active": chance.random() < 0.8,
        }
        for number, name in enumerate(names, 1)
    ]


@cache
def products() -> list[dict]:
    chance = random.Random("products")
    made = []
    for number in range(1001, 1431):
        category = chance.choice(_CATEGORIES)
        stock = chance.randint(1, 200)
        if chance.random() < 0.2:
            stock = 0
        made.append(
            {
                "id": f"SKU-{number}",
                "name": f"{chance.choice(('Basic', 'Trade', 'Pro'))} {category} set {number % 97}",
                "category": category,
                "stock": stock,
                "reorder_level": chance.choice((5, 10, 25)),
                "price_cents": 10 * chance.randint(20, 900),
                "supplier": chance.choice(suppliers())["id"],
            }
        )
    return made


def client(world: World) -> JsonClient:
    credentials = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
    return JsonClient(world.url("kinto") + "/v1", f"Basic {credentials}")


def listed(world: World, path: str) -> list[dict]:
    api = client(world)
    rows = []
    url = api.base + path
    while url:
        page, headers = api.exchange("GET", url)
        rows += page["data"]
        url = headers.get("Next-Page")
    return rows


def records(world: World, collection: str) -> list[dict]:
    return listed(world, f"{DEPOT}/{collection}/records")


def seed(world: World) -> None:
    """Kinto keeps its data in memory, so `launch` fills it each time."""
    (world.data / "kinto").mkdir()


def launch(world: World) -> None:
    home = world.data / "kinto"
    (home / "kinto.ini").write_text(_CONFIG.format(port=world.ports["kinto"]), encoding="utf-8")
    command = [software.python_programs("servers") / "pserve", "kinto.ini"]
    world.spawn("kinto", command, home, {"HOME": str(home)})
    api = client(world)
    world.await_start("kinto", lambda: api.get("/"))

    api.send("PUT", "/buckets/depot", {})
    for collection, rows in (("suppliers", suppliers()), ("products", products())):
        path = f"{DEPOT}/{collection}"
        api.send("PUT", path, {})
        defaults = {"method": "POST", "path": f"{path}/records"}
        for start in range(0, len(rows), _BATCH_SIZE):
            requests = [{"body": {"data": row}} for row in rows[start : start + _BATCH_SIZE]]
            api.send("POST", "/batch", {"defaults": defaults, "requests": requests})


def state(world: World) -> State:
    found = {}
    for bucket in listed(world, "/buckets"):
        path = f"/buckets/{bucket['id']}/collections"
        names = sorted(collection["id"] for collection in listed(world, path))
        found[f"kinto/{bucket['id']}"] = names
        for name in names:
            for record in listed(world, f"{path}/{name}/records"):
                del record["last_modified"]
                found[f"kinto/{bucket['id']}/{name}/{record['id']}"] = record
    return found
