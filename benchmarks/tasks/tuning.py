"""The tasks that String may be tuned on."""

import ast
import contextlib
import numbers
from collections import Counter
from decimal import Decimal

from benchmarks.tasks.places import files, flexget, gitea, kinto
from benchmarks.tasks.task import Task, Truth, by_shell, under
from benchmarks.tasks.world import State, World


def busiest_truth(state: State) -> Truth:
    counts = Counter()
    for issue in under(state, "gitea/issue/web").values():
        if not issue["closed"] and "bug" in issue["labels"]:
            counts.update(issue["assignees"])
    return Truth(counts.most_common(1)[0], rivals=gitea.USERS)


def busiest_solution(world: World) -> str:
    bugs = gitea.issues(world, "web", "state=open&labels=bug")
    counts = Counter(user["login"] for bug in bugs for user in bug["assignees"] or [])
    return str(counts.most_common(1))


def stale_truth(state: State) -> Truth:
    changes = {}
    for key, issue in under(state, "gitea/issue/web").items():
        if not issue["closed"] and "stale" in issue["labels"] and not issue["milestone"]:
            changes[key] = issue | {"closed": 1, "comments": ["Closed as stale."]}
    return Truth(changes=changes)


def stale_solution(world: World) -> None:
    api = gitea.client(world)
    for issue in gitea.issues(world, "web", "state=open&labels=stale"):
        if not issue["milestone"]:
            path = f"/repos/harbor/web/issues/{issue['number']}"
            api.send("POST", f"{path}/comments", {"body": "Closed as stale."})
            api.send("PATCH", path, {"state": "closed"})


def new_issue_truth(state: State) -> Truth:
    number = len(under(state, "gitea/issue/api")) + 1
    wanted = {
        "title": "Rotate the signing keys",
        "assignees": ["heron"],
        "labels": ["security"],
        "milestone": "v2.1",
        "closed": 0,
    }
    changes = {f"gitea/issue/api/{number}": lambda issue: wanted.items() <= issue.items()}
    return Truth([number], changes=changes)


def new_issue_solution(world: World) -> str:
    issue = {
        "title": "Rotate the signing keys",
        "assignees": ["heron"],
        "labels": [gitea.ids_by_name(world, "api", "labels")["security"]],
        "milestone": gitea.ids_by_name(world, "api", "milestones")["v2.1"],
    }
    return str(gitea.client(world).send("POST", "/repos/harbor/api/issues", issue)["number"])


def stock_value_truth(state: State) -> Truth:
    cents = 0
    for product in under(state, "kinto/depot/products").values():
        if state[f"kinto/depot/suppliers/{product['supplier']}"]["country"] == "Portugal":
            cents += product["stock"] * product["price_cents"]
    return Truth([Decimal(cents) / 100])


def stock_value_solution(world: World) -> str:
    suppliers = kinto.listed(world, f"{kinto.DEPOT}/suppliers/records?country=Portugal")
    ids = ",".join(supplier["id"] for supplier in suppliers)
    products = kinto.listed(world, f"{kinto.DEPOT}/products/records?in_supplier={ids}")
    return f"EUR {sum(row['stock'] * row['price_cents'] for row in products) / 100:,.2f}"


def price_rise_truth(state: State) -> Truth:
    changes = {}
    for key, product in under(state, "kinto/depot/products").items():
        if product["category"] == "lighting" and product["stock"] > 0:
            changes[key] = product | {"price_cents": product["price_cents"] * 11 // 10}
    return Truth(changes=changes)


def price_rise_solution(world: World) -> None:
    path = f"{kinto.DEPOT}/products/records"
    for product in kinto.listed(world, f"{path}?category=lighting&gt_stock=0"):
        data = {"price_cents": round(product["price_cents"] * 1.1)}
        kinto.client(world).send("PATCH", f"{path}/{product['id']}", {"data": data})


def seen_films_truth(state: State) -> Truth:
    seen = {(film["title"], film["year"]) for film in under(state, "flexget/film/seen").values()}
    watchlist = under(state, "flexget/film/watchlist")
    gone = [key for key, film in watchlist.items() if (film["title"], film["year"]) in seen]
    return Truth(changes=dict.fromkeys(gone))


def seen_films_solution(world: World) -> None:
    api = flexget.client(world)
    seen_path = flexget.list_path(world, "movie_list", "seen")
    path = flexget.list_path(world, "movie_list", "watchlist")
    films = api.numbered_pages(f"{seen_path}/movies/?per_page=50")
    seen = {(film["title"], film["year"]) for film in films}
    for film in api.numbered_pages(f"{path}/movies/?per_page=50"):
        if (film["title"], film["year"]) in seen:
            api.send("DELETE", f"{path}/movies/{film['id']}/")


def waiting_truth(state: State) -> Truth:
    entries = under(state, "flexget/download/inbox").values()
    waiting = [entry for entry in entries if not entry["approved"]]
    largest = max(waiting, key=lambda entry: entry["size_mb"])
    return Truth([len(waiting), largest["title"]], rivals=[entry["title"] for entry in entries])


def waiting_solution(world: World) -> str:
    path = flexget.list_path(world, "pending_list", "inbox")
    entries = flexget.client(world).numbered_pages(f"{path}/entries/?per_page=50")
    sizes = {row["title"]: row["entry"]["size_mb"] for row in entries if not row["approved"]}
    return f"{len(sizes)}, {max(sizes, key=sizes.get)}"


def sold_out_truth(state: State) -> Truth:
    stock = {row["id"]: row["stock"] for row in under(state, "kinto/depot/products").values()}
    issues = under(state, "gitea/issue/web").values()
    titles = [row["title"] for row in issues if "supply" in row["labels"] and not row["closed"]]
    named = {title.split()[-1] for title in titles}
    return Truth([sku for sku in named if stock[sku] == 0], rivals=stock)


def sold_out_solution(world: World) -> str:
    titles = " ".join(row["title"] for row in gitea.issues(world, "web", "labels=supply"))
    sold_out = kinto.listed(world, f"{kinto.DEPOT}/products/records?stock=0")
    return ", ".join(product["id"] for product in sold_out if product["id"] in titles)


def debtor_truth(state: State) -> Truth:
    owed = Counter()
    for invoice in under(state, "billing/invoices").values():
        owed[invoice["customer_id"]] += invoice["amount_cents"]
    for payment in under(state, "billing/payments").values():
        invoice = state[f"billing/invoices/{payment['invoice_id']}"]
        owed[invoice["customer_id"]] -= payment["amount_cents"]
    names = {row["id"]: row["name"] for row in under(state, "billing/customers").values()}
    customer, cents = owed.most_common(1)[0]
    return Truth([names[customer], Decimal(cents) / 100], rivals=list(names.values()))


DEBTOR_SOLUTION = """sqlite3 "$BILLING_DB" "
SELECT name, sum(amount_cents - (SELECT total(amount_cents) FROM payments WHERE invoice_id = i.id))
    / 100 AS owed
FROM invoices i JOIN customers c ON c.id = customer_id GROUP BY c.id ORDER BY owed DESC LIMIT 1"
"""


def overdue_truth(state: State) -> Truth:
    paid = {payment["invoice_id"] for payment in under(state, "billing/payments").values()}
    changes = {}
    for key, invoice in under(state, "billing/invoices").items():
        is_late = invoice["status"] == "open" and invoice["due_on"] < "2026-03-01"
        if is_late and invoice["id"] not in paid:
            changes[key] = invoice | {"status": "overdue"}
    return Truth([len(changes)], changes=changes)


OVERDUE_SOLUTION = """sqlite3 "$BILLING_DB" "
UPDATE invoices SET status = 'overdue'
WHERE status = 'open' AND due_on < '2026-03-01' AND id NOT IN (SELECT invoice_id FROM payments);
SELECT changes()"
"""


def _functions(source: str) -> list[ast.FunctionDef]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]


def raisers_truth(state: State) -> Truth:
    names = set()
    for key, source in under(state, "file/rq/rq").items():
        if not key.endswith(".py"):
            continue
        for function in _functions(source):
            raised = [node for node in ast.walk(function) if isinstance(node, ast.Raise)]
            if any("raise InvalidJobOperation" in ast.unparse(node) for node in raised):
                names.add(function.name)
    return Truth(names)


RAISERS_SOLUTION = """
awk '$1 == "def" { name = $2 } /raise InvalidJobOperation/ { print name }' rq/rq/*.py
"""

SOCKET_TIMEOUT_SOLUTION = r"""
ttl=$(sed -n 's/^DEFAULT_WORKER_TTL = //p' rq/rq/defaults.py)
less=$(sed -n 's/.*max(1, self.worker_ttl - \([0-9]*\)).*/\1/p' rq/rq/worker.py)
more=$(sed -n 's/.*return self.dequeue_timeout + //p' rq/rq/worker.py)
echo "$((ttl - less + more)) seconds, from DEFAULT_WORKER_TTL"
"""


def _parses_weeks(source: str) -> bool:
    """Runs `parse_timeout` alone, since the package cannot be imported without Redis."""
    names = {"numbers": numbers, "TimeoutFormatError": ArithmeticError}
    with contextlib.suppress(Exception):
        function = next(node for node in _functions(source) if node.name == "parse_timeout")
        exec("from __future__ import annotations\n" + ast.unparse(function), names)
        parse = names["parse_timeout"]
        if [parse(text) for text in ("2w", "1d", "3m", "7")] == [1_209_600, 86_400, 180, 7]:
            try:
                parse("1y")
            except ArithmeticError as error:
                return '"w"' in str(error)
    return False


WEEKS_SOLUTION = """
sed -i "s/{'d': 86400/{'w': 604800, 'd': 86400/"'; s/can be "d"/can be "w", "d"/' rq/rq/utils.py
"""

RELEASE_SOLUTION = r"""
curl -s {manual}/changelog/changelog_20.html | python -c '
import re, sys
page = sys.stdin.read()
before, after = re.split(r"Column.insert_default</span></code></a> as an alias", page)
print(re.findall(r"id=.change-(2\.0\.\d+).>", before)[-1], re.search(r">#(\d+)<", after)[1])'
"""


def outage_truth(state: State) -> Truth:
    day = "2026-03-14"
    counts = Counter(
        service
        for moment, service, status in files.requests()
        if moment.date().isoformat() == day and status >= 500
    )
    service, count = counts.most_common(1)[0]
    teams = {(date, name): team for date, name, team in files.rota()}
    return Truth([service, count, teams[day, service]], rivals=files.SERVICES + files.TEAMS)


OUTAGE_SOLUTION = """
set -- $(rg -o -r '$1' '^2026-03-14.*upstream=(\\w+).*status=5' logs | cut -d: -f2 |
    sort | uniq -c | sort -rn)
python -c "
import openpyxl
for date, service, team in openpyxl.load_workbook('office/on-call.xlsx').active.values:
    if (date, service) == ('2026-03-14', '$2'): print(service, $1, team)"
"""


def claims_truth(state: State) -> Truth:
    limits = files.CLAIM_LIMITS
    over = [claim for claim, _, category, amount in files.claims() if amount > limits[category]]
    return Truth(changes={"file/reports/over-limit.txt": lambda text: sorted(text.split()) == over})


CLAIMS_SOLUTION = """python > reports/over-limit.txt -c "
import docx, openpyxl
rows = docx.Document('office/expense-policy.docx').tables[0].rows[1:]
limits = {row.cells[0].text: int(row.cells[1].text) for row in rows}
for claim, _, kind, amount in list(openpyxl.load_workbook('office/claims.xlsx').active.values)[1:]:
    if amount > limits[kind]: print(claim)"
"""


TASKS = (
    Task(
        "busiest",
        "api",
        "In Gitea's harbor/web, who is assigned the most open issues labelled bug, and how many?",
        busiest_truth,
        busiest_solution,
    ),
    Task(
        "stale",
        "api",
        "In Gitea's harbor/web, close every open issue labelled stale that has no milestone, and "
        'leave the comment "Closed as stale." on each.',
        stale_truth,
        stale_solution,
    ),
    Task(
        "new-issue",
        "api",
        'Open an issue in Gitea\'s harbor/api titled "Rotate the signing keys", for heron, with '
        "the security label, in milestone v2.1. What is its number?",
        new_issue_truth,
        new_issue_solution,
    ),
    Task(
        "stock-value",
        "api",
        "Our products and suppliers are in Kinto, in the depot bucket. What is all our stock from "
        "suppliers in Portugal worth at its current prices, in euros to the cent?",
        stock_value_truth,
        stock_value_solution,
    ),
    Task(
        "price-rise",
        "api",
        "In Kinto's depot bucket, raise the price of every lighting product that is in stock "
        "by 10%.",
        price_rise_truth,
        price_rise_solution,
    ),
    Task(
        "seen-films",
        "api",
        'In FlexGet, take off my movie list "watchlist" every film that is also on my list '
        '"seen". A film of the same title from another year is a different film.',
        seen_films_truth,
        seen_films_solution,
    ),
    Task(
        "waiting",
        "api",
        'How many entries of FlexGet\'s pending list "inbox" are not approved yet, and what is the '
        "exact title of the largest of those?",
        waiting_truth,
        waiting_solution,
    ),
    Task(
        "sold-out",
        "api",
        "The open issues labelled supply in Gitea's harbor/web each name a product. Which of those "
        "products are really out of stock, going by Kinto's depot bucket? Give their SKUs.",
        sold_out_truth,
        sold_out_solution,
    ),
    Task(
        "debtor",
        "mcp",
        "In the billing database, which customer owes us the most once their payments are "
        "counted, and how much in euros?",
        debtor_truth,
        by_shell(DEBTOR_SOLUTION),
    ),
    Task(
        "overdue",
        "mcp",
        "In the billing database, mark as overdue the open invoices that were due before 1 March "
        "2026 and have had no payment at all. How many were there?",
        overdue_truth,
        by_shell(OVERDUE_SOLUTION),
    ),
    Task(
        "raisers",
        "code",
        "RQ's source is in rq/. Which functions or methods of the package, leaving out the tests, "
        "raise InvalidJobOperation themselves?",
        raisers_truth,
        by_shell(RAISERS_SOLUTION),
    ),
    Task(
        "socket-timeout",
        "code",
        "Going by the source in rq/, what socket timeout does a worker with default settings put "
        "on a Redis connection that has none, in seconds, and from which constant does it come?",
        lambda state: Truth([415, "DEFAULT_WORKER_TTL"]),
        by_shell(SOCKET_TIMEOUT_SOLUTION),
    ),
    Task(
        "weeks",
        "code",
        'In rq/, let timeouts be given in weeks, as in "2w", and add that unit to the error '
        "message that lists the units. Leave the tests and docs alone.",
        lambda state: Truth(changes={"file/rq/rq/utils.py": _parses_weeks}),
        by_shell(WEEKS_SOLUTION),
    ),
    Task(
        "release",
        "docs",
        "SQLAlchemy's manual is at {manual}. Which release added Column.insert_default as an alias "
        "of Column.default, and under which ticket number?",
        lambda state: Truth(["2.0.31", 11374]),
        by_shell(RELEASE_SOLUTION),
    ),
    Task(
        "outage",
        "docs",
        "In logs/gateway.log, which service had the most 5xx responses on 14 March 2026, how many "
        "had it, and which team was on call for it that day (office/on-call.xlsx)?",
        outage_truth,
        by_shell(OUTAGE_SOLUTION),
    ),
    Task(
        "claims",
        "docs",
        "Find the claims in office/claims.xlsx that are over the limits in "
        "office/expense-policy.docx, and write their ids to reports/over-limit.txt, one a line.",
        claims_truth,
        by_shell(CLAIMS_SOLUTION),
    ),
)
