"""The tasks that are kept aside. Whoever tunes String reads neither them nor their transcripts."""

import re
from collections import Counter
from functools import partial

from benchmarks.tasks.places import files, flexget, gitea, kinto
from benchmarks.tasks.task import Task, Truth, by_shell, under
from benchmarks.tasks.world import State, World


def milestone_truth(state: State) -> Truth:
    changes = {}
    for key, issue in under(state, "gitea/issue/api").items():
        if issue["closed"] or issue["milestone"] != "v2.0":
            continue
        if "wontfix" in issue["labels"]:
            changes[key] = issue | {"closed": 1}
        else:
            changes[key] = issue | {"milestone": "v2.1"}
    return Truth(changes=changes)


def milestone_solution(world: World) -> None:
    following = gitea.ids_by_name(world, "api", "milestones")["v2.1"]
    for issue in gitea.issues(world, "api", "state=open&milestones=v2.0"):
        edit = {"milestone": following}
        if any(label["name"] == "wontfix" for label in issue["labels"]):
            edit = {"state": "closed"}
        gitea.client(world).send("PATCH", f"/repos/harbor/api/issues/{issue['number']}", edit)


def reorder_truth(state: State) -> Truth:
    products = under(state, "kinto/depot/products").values()
    stuck = []
    for product in products:
        supplier = state[f"kinto/depot/suppliers/{product['supplier']}"]
        if 0 < product["stock"] < product["reorder_level"] and not supplier["active"]:
            stuck.append(product["id"])
    return Truth(stuck, rivals=[product["id"] for product in products])


def reorder_solution(world: World) -> str:
    inactive = {row["id"] for row in kinto.records(world, "suppliers") if not row["active"]}
    low = [row for row in kinto.records(world, "products") if row["stock"] < row["reorder_level"]]
    return " ".join(row["id"] for row in low if row["stock"] and row["supplier"] in inactive)


def approve_truth(state: State) -> Truth:
    changes = {}
    for key, entry in under(state, "flexget/download/inbox").items():
        if not entry["approved"] and "1080p" in entry["title"] and entry["size_mb"] < 5000:
            changes[key] = entry | {"approved": 1}
    return Truth(changes=changes)


def approve_solution(world: World) -> None:
    api = flexget.client(world)
    path = flexget.list_path(world, "pending_list", "inbox")
    entries = api.numbered_pages(f"{path}/entries/?filter=1080p")
    ids = [entry["id"] for entry in entries if entry["entry"]["size_mb"] < 5000]
    api.send("PUT", f"{path}/entries/batch", {"operation": "approve", "ids": ids})


def chase_truth(state: State) -> Truth:
    units = Counter()
    for product in under(state, "kinto/depot/products").values():
        units[product["supplier"]] += product["stock"]
    supplier = state[f"kinto/depot/suppliers/{units.most_common(1)[0][0]}"]
    wanted = {"title": f"Audit {supplier['name']}", "assignees": ["otter"], "closed": 0}
    key = f"gitea/issue/web/{len(under(state, 'gitea/issue/web')) + 1}"
    return Truth(changes={key: lambda issue: wanted.items() <= issue.items()})


def chase_solution(world: World) -> None:
    products = kinto.records(world, "products")

    def units(supplier: dict) -> int:
        return sum(row["stock"] for row in products if row["supplier"] == supplier["id"])

    name = max(kinto.records(world, "suppliers"), key=units)["name"]
    issue = {"title": f"Audit {name}", "assignees": ["otter"]}
    gitea.client(world).send("POST", "/repos/harbor/web/issues", issue)


def merge_truth(state: State) -> Truth:
    ids = {row["name"]: row["id"] for row in under(state, "billing/customers").values()}
    moved = {}
    for key, invoice in under(state, "billing/invoices").items():
        if invoice["customer_id"] == ids["Kelp Press"]:
            moved[key] = invoice | {"customer_id": ids["Larch Press"]}
    return Truth([len(moved)], changes=moved | {f"billing/customers/{ids['Kelp Press']}": None})


MERGE_SOLUTION = """sqlite3 "$BILLING_DB" "
UPDATE invoices SET customer_id = (SELECT id FROM customers WHERE name = 'Larch Press')
WHERE customer_id = (SELECT id FROM customers WHERE name = 'Kelp Press');
SELECT changes();
DELETE FROM customers WHERE name = 'Kelp Press'"
"""

_OLD_NAME = re.compile(r"\bbackend_class\b")


def _is_renamed(before: str, after: str) -> bool:
    """Imports may be sorted again, and the function's test may take the new name too."""
    restored = after.replace("resolve_class", "backend_class")
    has_same_words = Counter(re.findall(r"\w+", restored)) == Counter(re.findall(r"\w+", before))
    return has_same_words and not _OLD_NAME.search(after)


def rename_truth(state: State) -> Truth:
    users = {key: text for key, text in under(state, "file/rq").items() if _OLD_NAME.search(text)}
    return Truth(changes={key: partial(_is_renamed, text) for key, text in users.items()})


RENAME_SOLUTION = r"rg -lw backend_class rq | xargs sed -i 's/\bbackend_class\b/resolve_class/g'"

TABLE_OPTION_SOLUTION = """
curl -s {manual}/dialects/postgresql.html | sed 's/<[^>]*>//g' | rg -A6 'postgresql_using=.*heap'
"""


def slides_truth(state: State) -> Truth:
    region = files.MISQUOTED_REGION
    return Truth([region, files.revenue("Q2", region)], rivals=files.REGIONS)


SLIDES_SOLUTION = """python -c "
import collections, openpyxl, pptx
totals = collections.Counter()
for _, region, amount in list(openpyxl.load_workbook('office/sales.xlsx')['Q2'].values)[1:]:
    totals[region] += amount
for slide in pptx.Presentation('office/q2-review.pptx').slides:
    title, text = (shape.text for shape in slide.shapes)
    if title in totals and f'{totals[title]:,}' not in text: print(title, totals[title])"
"""


TASKS = (
    Task(
        "a1",
        "api",
        "We have shipped v2.0 of harbor/api in Gitea. Of the issues still open in that milestone, "
        "close those labelled wontfix where they are, and move the others to v2.1. Leave the "
        "milestone itself as it is.",
        milestone_truth,
        milestone_solution,
    ),
    Task(
        "a2",
        "api",
        "Our products and suppliers are in Kinto, in the depot bucket. Which products are below "
        "their reorder level, though not yet sold out, and come from a supplier that is no longer "
        "active? Give their SKUs.",
        reorder_truth,
        reorder_solution,
    ),
    Task(
        "a3",
        "api",
        'In FlexGet\'s pending list "inbox", approve all the 1080p releases under 5000 MB.',
        approve_truth,
        approve_solution,
    ),
    Task(
        "a4",
        "api",
        "Find the supplier of whose products we hold the most units, in Kinto's depot bucket. Open "
        "an issue for otter in Gitea's harbor/web, titled \"Audit\" and then that supplier's name.",
        chase_truth,
        chase_solution,
    ),
    Task(
        "a5",
        "mcp",
        "Larch Press has bought Kelp Press. In the billing database, give Kelp's invoices to Larch "
        "and delete Kelp as a customer. How many invoices moved?",
        merge_truth,
        by_shell(MERGE_SOLUTION),
    ),
    Task(
        "a6",
        "code",
        "RQ's source is in rq/. Rename the helper backend_class to resolve_class throughout the "
        "package and its tests, with no alias left behind.",
        rename_truth,
        by_shell(RENAME_SOLUTION),
    ),
    Task(
        "a7",
        "docs",
        "SQLAlchemy's manual is at {manual}. Which keyword argument of Table sets a PostgreSQL "
        "table's access method, such as heap, and in which release was it added?",
        lambda state: Truth(["postgresql_using", "2.0.26"]),
        by_shell(TABLE_OPTION_SOLUTION),
    ),
    Task(
        "a8",
        "docs",
        "One region's revenue in office/q2-review.pptx does not agree with office/sales.xlsx. "
        "Which region is it, and what should the figure be?",
        slides_truth,
        by_shell(SLIDES_SOLUTION),
    ),
)
