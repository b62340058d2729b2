"""The messages by which String does each task that is kept aside. Whoever tunes it reads none."""

_PRODUCTS = "/buckets/depot/collections/products/records"
_SUPPLIERS = "/buckets/depot/collections/suppliers/records"

SOLUTIONS = {
    "a1": (
        """/py listed = gitea.get("/repos/harbor/api/milestones")
stones = {row["title"]: row["id"] for row in listed}
for issue in list(gitea.get("/repos/harbor/api/issues", state="open", milestones="v2.0")):
    path = f"/repos/harbor/api/issues/{issue['number']}"
    if any(label["name"] == "wontfix" for label in issue["labels"]):
        gitea.patch(path, state="closed")
    else:
        gitea.patch(path, milestone=stones["v2.1"])""",
    ),
    "a2": (
        f"""/py idle = [row["id"] for row in kinto.get("{_SUPPLIERS}")["data"] if not row["active"]]
theirs = [row for row in kinto.get("{_PRODUCTS}")["data"] if row["supplier"] in idle]
[row["id"] for row in theirs if 0 < row["stock"] < row["reorder_level"]]""",
    ),
    "a3": (
        """/py lists = flexget.get("/pending_list/")
(inbox,) = [row["id"] for row in lists if row["name"] == "inbox"]
for row in list(flexget.get(f"/pending_list/{inbox}/entries/")):
    if not row["approved"] and "1080p" in row["title"] and row["entry"]["size_mb"] < 5000:
        flexget.put(f"/pending_list/{inbox}/entries/{row['id']}/", operation="approve")""",
    ),
    "a4": (
        f"""/py units = Counter()
for row in kinto.get("{_PRODUCTS}")["data"]:
    units[row["supplier"]] += row["stock"]
name = kinto.get("{_SUPPLIERS}/" + units.most_common(1)[0][0])["data"]["name"]
gitea.post("/repos/harbor/web/issues", title="Audit " + name, assignees=["otter"])["number"]""",
    ),
    "a5": (
        "/tool:billing.read_query \"SELECT * FROM customers WHERE name LIKE '% Press'\"",
        '/tool:billing.write_query "UPDATE invoices SET customer_id = '
        "(SELECT id FROM customers WHERE name = 'Larch Press') WHERE customer_id = "
        "(SELECT id FROM customers WHERE name = 'Kelp Press')\"\n"
        "/tool:billing.write_query \"DELETE FROM customers WHERE name = 'Kelp Press'\"",
    ),
    "a6": (
        "/grep backend_class rq",
        r"/exec rg -lw backend_class rq | xargs sed -i 's/\bbackend_class\b/resolve_class/g'",
    ),
    "a7": ("/grep -A8 'postgresql_using=.*heap' {manual}/dialects/postgresql.html",),
    "a8": (
        """/py totals = Counter()
for _, region, amount in (row.values() for row in read_rows("office/sales.xlsx#Q2")):
    totals[region] += amount
slides = read("office/q2-review.pptx")
[(region, total) for region, total in totals.items() if f"{total:,}" not in slides]""",
    ),
}
