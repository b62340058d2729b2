"""The messages by which String does each tuning task. A model wrote them, knowing the data."""

_PRODUCTS = "/buckets/depot/collections/products/records"
_SUPPLIERS = "/buckets/depot/collections/suppliers/records"

SOLUTIONS = {
    "busiest": (
        "/find gitea list repository issues",
        """/py bugs = gitea.get("/repos/harbor/web/issues", state="open", labels="bug")
Counter(user["login"] for bug in bugs for user in bug["assignees"] or []).most_common(1)""",
    ),
    "stale": (
        """/py stale = gitea.get("/repos/harbor/web/issues", state="open", labels="stale")
for number in [issue["number"] for issue in stale if not issue["milestone"]]:
    gitea.post(f"/repos/harbor/web/issues/{number}/comments", body="Closed as stale.")
    gitea.patch(f"/repos/harbor/web/issues/{number}", state="closed")""",
    ),
    "new-issue": (
        "/tool:gitea GET /repos/harbor/api/labels\n/tool:gitea GET /repos/harbor/api/milestones",
        """/py labels = {row["name"]: row["id"] for row in gitea.get("/repos/harbor/api/labels")}
stones = {row["title"]: row["id"] for row in gitea.get("/repos/harbor/api/milestones")}
gitea.post("/repos/harbor/api/issues", title="Rotate the signing keys", assignees=["heron"],
    labels=[labels["security"]], milestone=stones["v2.1"])["number"]""",
    ),
    "stock-value": (
        f"""/py suppliers, products = kinto.get("{_SUPPLIERS}"), kinto.get("{_PRODUCTS}")
ids = [row["id"] for row in suppliers["data"] if row["country"] == "Portugal"]
theirs = [row for row in products["data"] if row["supplier"] in ids]
sum(row["stock"] * row["price_cents"] for row in theirs) / 100""",
    ),
    "price-rise": (
        f"""/py for row in list(kinto.get("{_PRODUCTS}")["data"]):
    if row["category"] == "lighting" and row["stock"] > 0:
        raised = dict(price_cents=row["price_cents"] * 11 // 10)
        kinto.patch("{_PRODUCTS}/" + row["id"], data=raised)""",
    ),
    "seen-films": (
        """/py ids = {row["name"]: row["id"] for row in flexget.get("/movie_list/")}
films = {name: list(flexget.get(f"/movie_list/{ids[name]}/movies/")) for name in ids}
seen = {(film["title"], film["year"]) for film in films["seen"]}
both = [film for film in films["watchlist"] if (film["title"], film["year"]) in seen]
len(both)""",
        """/py for film in both:
    flexget.delete(f"/movie_list/{ids['watchlist']}/movies/{film['id']}/")""",
    ),
    "waiting": (
        """/py lists = flexget.get("/pending_list/")
(inbox,) = [row["id"] for row in lists if row["name"] == "inbox"]
waiting = [row for row in flexget.get(f"/pending_list/{inbox}/entries/") if not row["approved"]]
len(waiting), max(waiting, key=lambda row: row["entry"]["size_mb"])["title"]""",
    ),
    "sold-out": (
        f"""/py issues = gitea.get("/repos/harbor/web/issues", state="open", labels="supply")
titles = " ".join(issue["title"] for issue in issues)
products = kinto.get("{_PRODUCTS}")["data"]
[row["id"] for row in products if row["id"] in titles and not row["stock"]]""",
    ),
    "debtor": (
        "/tool:billing.list_tables\n/tool:billing.describe_table invoices",
        '/tool:billing.read_query "SELECT name, sum(amount_cents - (SELECT total(amount_cents) '
        "FROM payments WHERE invoice_id = i.id)) / 100 AS owed FROM invoices i JOIN customers c "
        'ON c.id = customer_id GROUP BY c.id ORDER BY owed DESC LIMIT 1"',
    ),
    "overdue": (
        "/tool:billing.write_query \"UPDATE invoices SET status = 'overdue' WHERE status = 'open' "
        "AND due_on < '2026-03-01' AND id NOT IN (SELECT invoice_id FROM payments)\"",
    ),
    "raisers": (
        "/grep 'raise InvalidJobOperation' rq/rq",
        """/exec awk '$1 == "def" { name = $2 }
/raise InvalidJobOperation/ { print name }' rq/rq/*.py""",
    ),
    "socket-timeout": (
        "/exec rg -n 'socket_timeout|connection_timeout|dequeue_timeout' rq/rq/worker.py",
        """/py ttl = int(re.search(r"DEFAULT_WORKER_TTL = (\\d+)", read("rq/rq/defaults.py"))[1])
worker = open("rq/rq/worker.py").read()
less = int(re.search(r"self.worker_ttl - (\\d+)", worker)[1])
more = int(re.search(r"self.dequeue_timeout \\+ (\\d+)", worker)[1])
ttl - less + more, "DEFAULT_WORKER_TTL" """,
    ),
    "weeks": (
        "/open rq/rq/utils.py#parse_timeout",
        """/exec sed -i "s/{'d': 86400/{'w': 604800, 'd': 86400/" rq/rq/utils.py
/exec sed -i 's/can be "d"/can be "w", "d"/' rq/rq/utils.py""",
    ),
    "release": (
        """/py page = read("{manual}/changelog/changelog_20.html")
at = re.search(r"insert_default[^\\n]* as an alias", page).start()
re.findall(r"(?m)^#+ (2\\.0\\.\\d+)", page[:at])[-1], re.search(r"#(\\d{4,})", page[at:])[1]""",
    ),
    "outage": (
        "/exec head -2 logs/gateway.log",
        """/py log = open("logs/gateway.log").read()
failed = re.findall(r"(?m)^2026-03-14.*upstream=(\\w+).*status=5", log)
((service, count),) = Counter(failed).most_common(1)
rota = [list(row.values()) for row in read_rows("office/on-call.xlsx")]
count, [row[1:] for row in rota if row[:2] == ["2026-03-14", service]]""",
    ),
    "claims": (
        "/open office/expense-policy.docx",
        """/py text = read("office/expense-policy.docx")
limits = dict(re.findall(r"\\| ?(\\w+) ?\\| ?(\\d+) ?\\|", text))
claims = [list(row.values()) for row in read_rows("office/claims.xlsx")]
over = [claim for claim, _, kind, amount in claims if amount > int(limits[kind])]
Path("reports/over-limit.txt").write_text("\\n".join(over) + "\\n")""",
    ),
}
