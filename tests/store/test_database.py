import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from string_runtime.api.runtime import Runtime
from string_runtime.body import MIB, Body, Spool
from string_runtime.errors import NotFound
from string_runtime.store.database import Database, StoreError
from string_runtime.store.held import HeldResults
from string_runtime.store.topics import Topics


def test_a_newer_format_is_refused_untouched(tmp_path):
    database = Database(tmp_path / "state.db")
    database.execute("PRAGMA user_version=99")
    database.close()
    with pytest.raises(StoreError, match="Upgrade String"):
        Runtime(tmp_path)


def test_a_damaged_database_is_an_error_not_an_empty_state(tmp_path):
    (tmp_path / "state.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StoreError, match="string doctor"):
        Runtime(tmp_path)
    assert (tmp_path / "state.db").read_bytes() == b"not a database" * 100


async def test_a_full_disk_confirms_nothing(agent):
    database = agent.runtime.services.database
    await agent.ok("/set a = 1")
    database.execute(f"PRAGMA max_page_count={database.value('PRAGMA page_count')}")
    reply = await agent("/set b = " + "x" * 100_000)
    assert reply.content.startswith("ERROR(STORE_ERROR): The disk is full")


async def test_the_oldest_results_make_room(tmp_path):
    database = Database(tmp_path / "state.db")
    topic = Topics(database).get("default", "default", "main")
    held = HeldResults(database, tmp_path / "held", limit=3 * MIB)
    for byte in b"abc":
        await held.hold(topic, Body.of(bytes([byte]) * MIB))
    with pytest.raises(NotFound, match="made room"):
        held.get(topic, 1)
    assert held.get(topic, 2).body.read() == b"b" * MIB
    assert len(list((tmp_path / "held").iterdir())) == 2
    database.close()


@pytest.mark.parametrize("limit", [100, 4 * MIB])
def test_a_spool_past_its_limit_keeps_both_ends_and_says_so(limit):
    spool = Spool(limit)
    for piece in (b"head", b"." * limit, b"." * limit, b"tail"):
        spool.write(piece)
        body = spool.body()
    assert body.dropped == limit + 8
    assert (
        body.read().replace(b".", b"")
        == b"head\n[%s bytes dropped here]\ntail" % f"{limit + 8:,}".encode()
    )


def test_a_new_database_can_be_opened_by_many_at_once(tmp_path):
    together = threading.Barrier(4)

    def journal(path):
        together.wait(20)
        with closing(Database(path)) as database:
            return database.value("PRAGMA journal_mode")

    with ThreadPoolExecutor(4) as threads:
        paths = [tmp_path / f"{number // 4}.db" for number in range(120)]
        assert set(threads.map(journal, paths)) == {"wal"}
