"""A workspace with RQ's source, office files and a log; and SQLAlchemy's manual, on loopback."""

import hashlib
import json
import random
import shutil
import socket
import subprocess
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from benchmarks.tasks import software
from benchmarks.tasks.world import State, World

SERVICES = ("accounts", "basket", "catalogue", "delivery", "invoicing", "search")
TEAMS = ("Falcon", "Kestrel", "Osprey", "Merlin", "Harrier", "Condor", "Buzzard")
CLAIM_LIMITS = {"Hotel": 180, "Meals": 65, "Taxi": 90, "Rail": 240, "Equipment": 400}
REGIONS = ("Nordics", "Iberia", "Benelux", "Alps", "Baltics", "Balkans")
MISQUOTED_REGION = "Alps"
_FILLER = (
    "Claims are made within thirty days, with a receipt for each line.",
    "A manager approves each claim, and never one of their own.",
    "Amounts in other currencies are converted at the rate of the day of purchase.",
    "Bookings are made through the travel desk wherever that is possible.",
    "Finance keeps the records for seven years and may ask for the originals.",
)
_SECTIONS = ("Scope", "Booking", "Approval", "Receipts", "Limits", "Currencies", "Audits")
_WATCHED_FOLDERS = ("rq", "office", "logs", "reports")


@cache
def requests() -> list[tuple[datetime, str, int]]:
    """The log's time, service and status. Each day has a service that fails more than the rest."""
    chance = random.Random("log")
    made = []
    for step in range(20_000):
        moment = datetime(2026, 3, 12) + timedelta(seconds=17 * step)
        service = chance.choice(SERVICES)
        failures = 0.02
        if service == SERVICES[moment.day % len(SERVICES)]:
            failures = 0.05
        status = chance.choice((200, 200, 200, 201, 304, 404))
        if chance.random() < failures:
            status = chance.choice((500, 502, 503))
        made.append((moment, service, status))
    return made


@cache
def rota() -> list[tuple[str, str, str]]:
    chance = random.Random("rota")
    days = [f"2026-03-{day:02}" for day in range(1, 32)]
    return [(day, service, chance.choice(TEAMS)) for day in days for service in SERVICES]


@cache
def claims() -> list[tuple[str, str, str, int]]:
    chance = random.Random("claims")
    made = []
    for number in range(5001, 5401):
        category = chance.choice(list(CLAIM_LIMITS))
        amount = round(CLAIM_LIMITS[category] * chance.uniform(0.2, 1.05))
        made.append((f"CL-{number}", chance.choice(TEAMS), category, amount))
    return made


@cache
def sales() -> dict[str, list[tuple[int, str, int]]]:
    """Each quarter's orders."""
    chance = random.Random("sales")
    return {
        quarter: [
            (first + number, chance.choice(REGIONS), chance.randint(200, 9000))
            for number in range(300)
        ]
        for quarter, first in (("Q1", 1000), ("Q2", 2000))
    }


def revenue(quarter: str, region: str) -> int:
    return sum(amount for _, where, amount in sales()[quarter] if where == region)


def _office_files() -> dict[str, object]:
    """Their contents, as `write_office.py` takes them."""
    chance = random.Random("office")
    policy = []
    for heading in _SECTIONS:
        paragraphs = [" ".join(chance.sample(_FILLER, 4)) for _ in range(4)]
        table = []
        if heading == "Limits":
            table = [("Category", "Most for one claim (EUR)"), *CLAIM_LIMITS.items()]
        policy.append((heading, paragraphs, table))

    slides = [("Q2 review", "Sales by region")]
    for region in REGIONS:
        quoted = revenue("Q2", region)
        if region == MISQUOTED_REGION:
            quoted += 2700
        slides.append((region, f"Q2 revenue: EUR {quoted:,}\nStores: {chance.randint(4, 30)}"))
        slides.append((f"{region}: next steps", "Renew the leases\nHire for the autumn"))

    orders = ("Order", "Region", "Revenue (EUR)")
    return {
        "on-call.xlsx": {"March": [("Date", "Service", "Team"), *rota()]},
        "claims.xlsx": {"Claims": [("Claim", "Team", "Category", "Amount (EUR)"), *claims()]},
        "sales.xlsx": {quarter: [orders, *rows] for quarter, rows in sales().items()},
        "expense-policy.docx": policy,
        "q2-review.pptx": slides,
    }


def seed(world: World) -> None:
    shutil.copytree(software.source_release("rq", "2.3.2"), world.workspace / "rq")
    for name in ("office", "logs", "reports"):
        (world.workspace / name).mkdir()
    writer = [software.python_programs("agent") / "python", "-I"]
    subprocess.run(
        [*writer, Path(__file__).with_name("write_office.py")],
        input=json.dumps(_office_files()).encode(),
        cwd=world.workspace / "office",
        check=True,
    )
    chance = random.Random("lines")
    with (world.workspace / "logs" / "gateway.log").open("w", encoding="utf-8") as log:
        for moment, service, status in requests():
            path = f"/v1/items/{chance.randint(1, 999)}"
            outcome = f"status={status} ms={chance.randint(3, 900)}"
            print(f"{moment.isoformat()}Z upstream={service} GET {path} {outcome}", file=log)


def launch(world: World) -> None:
    def copy_pages(folder: Path) -> None:
        # `build` holds the manual's source text, which its web site does not offer.
        pages = software.source_release("sqlalchemy", "2.0.36") / "doc"
        shutil.copytree(pages, folder, ignore=shutil.ignore_patterns("build"))

    manual = software.cached("manual", "sqlalchemy 2.0.36", copy_pages)
    port = world.ports["manual"]
    python = software.python_programs("agent") / "python"
    server = [python, "-m", "http.server", "--bind", "127.0.0.1", str(port)]
    world.spawn("manual", server, manual, {})
    world.await_start("manual", lambda: socket.create_connection(("127.0.0.1", port)).close())


def state(world: World) -> State:
    """The text of code and reports, and a digest of the rest. Scratch files may lie elsewhere."""
    found = {}
    for name in _WATCHED_FOLDERS:
        for path in sorted((world.workspace / name).rglob("*")):
            relative = path.relative_to(world.workspace)
            is_cache = any(part.endswith(("__pycache__", "_cache")) for part in relative.parts)
            if is_cache or not path.is_file():
                continue
            if path.suffix == ".py" or name == "reports":
                found[f"file/{relative}"] = path.read_bytes().decode(errors="replace")
            else:
                found[f"file/{relative}"] = hashlib.sha256(path.read_bytes()).hexdigest()
    return found
