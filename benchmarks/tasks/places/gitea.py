"""Gitea, whose paths are much like GitHub's: one organisation's issues."""

import random
import subprocess
from pathlib import Path

from benchmarks.tasks import software
from benchmarks.tasks.places import kinto
from benchmarks.tasks.world import JsonClient, State, World, query

USERS = ("otter", "heron", "lynx", "marten", "plover", "ibex")
ISSUE_COUNTS = {"api": 260, "web": 170}
LABEL_SHARES = {"bug": 0.45, "feature": 0.25, "stale": 0.2, "security": 0.08, "wontfix": 0.1}
MILESTONES = ("v1.9", "v2.0", "v2.1")
_PARTS = ("Login", "Search", "Export", "Checkout", "The webhook", "Upload", "The audit log")
_FAULTS = ("times out", "drops a field", "is slow", "returns 500", "ignores the locale")
_CASES = ("behind a proxy", "for large accounts", "after an upgrade", "on retry", "at midnight")

_CONFIG = """\
RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[service]
REQUIRE_SIGNIN_VIEW = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""


def token(world: World) -> str:
    return (world.data / "gitea" / "token").read_text(encoding="utf-8")


def client(world: World) -> JsonClient:
    return JsonClient(world.url("gitea") + "/api/v1", f"token {token(world)}")


def issues(world: World, repository: str, filters: str) -> list[dict]:
    return client(world).numbered_pages(f"/repos/harbor/{repository}/issues?limit=50&{filters}")


def ids_by_name(world: World, repository: str, things: str) -> dict[str, int]:
    """`things` is `labels` or `milestones`."""
    found = client(world).get(f"/repos/harbor/{repository}/{things}")
    return {thing.get("name") or thing["title"]: thing["id"] for thing in found}


def _configure(world: World) -> tuple[list[str], Path, dict[str, str]]:
    """The command, its folder and its environment."""
    home = world.data / "gitea"
    home.mkdir(exist_ok=True)
    (home / "app.ini").write_text(_CONFIG.format(port=world.ports["gitea"]), encoding="utf-8")
    programs = software.conda_programs()
    command = [str(programs / "gitea"), "--work-path", str(home), "--config", str(home / "app.ini")]
    return command, home, {"HOME": str(home), "PATH": f"{programs}:/usr/bin:/bin"}


def launch(world: World) -> None:
    command, home, env = _configure(world)
    world.spawn("gitea", [*command, "web"], home, env)
    world.await_start("gitea", lambda: client(world).get("/user"))


def seed(world: World) -> None:
    command, home, env = _configure(world)

    def administer(words: str) -> str:
        return subprocess.check_output([*command, *words.split()], cwd=home, env=env).decode()

    administer("migrate")
    administer(
        "admin user create --admin --username keeper --email keeper@example.com"
        " --random-password --must-change-password=false"
    )
    made = administer("admin user generate-access-token --username keeper --scopes all --raw")
    (home / "token").write_text(made.split()[-1], encoding="utf-8")
    launch(world)

    api = client(world)
    api.send("POST", "/orgs", {"username": "harbor", "visibility": "private"})
    team = api.get("/orgs/harbor/teams")[0]["id"]
    for user in USERS:
        account = {"username": user, "email": f"{user}@example.com", "password": "unused-4821"}
        api.send("POST", "/admin/users", account)
        api.send("PUT", f"/teams/{team}/members/{user}")
    for repository in ISSUE_COUNTS:
        _seed_repository(world, repository)


def _seed_repository(world: World, repository: str) -> None:
    api = client(world)
    chance = random.Random(repository)
    path = f"/repos/harbor/{repository}"
    api.send("POST", "/orgs/harbor/repos", {"name": repository, "private": True})
    for label in [*LABEL_SHARES, "supply"]:
        api.send("POST", f"{path}/labels", {"name": label, "color": "#336699"})
    for milestone in MILESTONES:
        api.send("POST", f"{path}/milestones", {"title": milestone})
    labels = ids_by_name(world, repository, "labels")
    milestones = list(ids_by_name(world, repository, "milestones").values())

    for _ in range(ISSUE_COUNTS[repository]):
        title = " ".join(map(chance.choice, (_PARTS, _FAULTS, _CASES)))
        names = [name for name, share in LABEL_SHARES.items() if chance.random() < share]
        if repository == "web" and chance.random() < 0.2:
            title = f"Customers cannot order {chance.choice(kinto.products())['id']}"
            names = ["supply"]
        issue = {
            "title": title,
            "body": f"{title}. Seen {chance.randint(2, 40)} times since the last release.",
            "labels": [labels[name] for name in names],
            "assignees": chance.sample(USERS, chance.choice((0, 1, 1, 1, 2))),
            "milestone": chance.choice([0, 0, 0, *milestones]),
            "closed": chance.random() < 0.25,
        }
        api.send("POST", f"{path}/issues", issue)


_ISSUES = """
SELECT repository.name AS repository, issue."index" AS number, issue.name AS title,
    issue.content AS body, issue.is_closed AS closed, milestone.name AS milestone,
    (SELECT group_concat(name, char(0)) FROM issue_label JOIN label ON label.id = label_id
        WHERE issue_id = issue.id) AS labels,
    (SELECT group_concat(name, char(0)) FROM issue_assignees JOIN user ON user.id = assignee_id
        WHERE issue_id = issue.id) AS assignees,
    (SELECT group_concat(content, char(0)) FROM comment
        WHERE issue_id = issue.id AND type = 0) AS comments
FROM issue JOIN repository ON repository.id = issue.repo_id
LEFT JOIN milestone ON milestone.id = issue.milestone_id
"""
_OTHER_TABLES = {
    "repository": "name, description, is_private, is_archived",
    "label": "repo_id, name, color",
    "milestone": "repo_id, name, is_closed",
    "user": "name",
}


def state(world: World) -> State:
    database = world.data / "gitea" / "data" / "gitea.db"
    found = {}
    for issue in query(database, _ISSUES):
        for field in ("labels", "assignees", "comments"):
            issue[field] = sorted(filter(None, (issue[field] or "").split("\0")))
        found[f"gitea/issue/{issue['repository']}/{issue['number']}"] = issue
    for table, columns in _OTHER_TABLES.items():
        for row in query(database, f"SELECT id, {columns} FROM {table}"):
            found[f"gitea/{table}/{row['id']}"] = row
    return found
