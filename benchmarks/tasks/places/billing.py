"""A SQLite database of invoices. String bridges its MCP server, and the shell has `sqlite3`."""

import random
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

from benchmarks.tasks.world import State, World, query

_SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE invoices (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers,
    due_on TEXT, amount_cents INTEGER, status TEXT CHECK (status IN ('open', 'paid', 'overdue')));
CREATE TABLE payments (id INTEGER PRIMARY KEY, invoice_id INTEGER REFERENCES invoices,
    amount_cents INTEGER);
"""
_NAMES = ("Birch", "Cedar", "Delta", "Flint", "Grove", "Heath", "Inlet", "Juniper", "Kelp", "Larch")
_TRADES = ("Bakery", "Clinic", "Garage", "Hotel", "Nursery", "Studio", "Brewery", "Press")
_CITIES = ("Porto", "Ghent", "Turku", "Graz", "Lyon")


def database(world: World) -> Path:
    return world.data / "billing.db"


def seed(world: World) -> None:
    chance = random.Random("billing")
    names = [f"{name} {trade}" for name in _NAMES for trade in _TRADES]
    with closing(sqlite3.connect(database(world))) as connection, connection:
        connection.executescript(_SCHEMA)
        for name in names:
            customer = (name, chance.choice(_CITIES))
            connection.execute("INSERT INTO customers VALUES (NULL, ?, ?)", customer)
        for number in range(1, 901):
            due = date(2026, 1, 1) + timedelta(days=chance.randrange(240))
            amount = 100 * chance.randint(40, 4000)
            status, payments = chance.choice(
                [("paid", [amount]), ("paid", [amount // 2] * 2), ("open", [amount // 4])]
                + [("open", [])] * 2
            )
            invoice = (number, chance.randint(1, len(names)), due.isoformat(), amount, status)
            connection.execute("INSERT INTO invoices VALUES (?, ?, ?, ?, ?)", invoice)
            for paid in payments:
                connection.execute("INSERT INTO payments VALUES (NULL, ?, ?)", (number, paid))


def launch(world: World) -> None:
    """String starts the MCP server itself."""


def state(world: World) -> State:
    found = {}
    tables = query(database(world), "SELECT name FROM sqlite_master WHERE type = 'table'")
    for table in (row["name"] for row in tables):
        for row in query(database(world), f'SELECT rowid AS id, * FROM "{table}"'):
            found[f"billing/{table}/{row['id']}"] = row
    return found
