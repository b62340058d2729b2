CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    received REAL NOT NULL,
    delivered REAL,
    acked REAL,
    body BLOB NOT NULL
);
CREATE INDEX open_events ON events (agent, number, delivered) WHERE acked IS NULL;
CREATE INDEX acked_events ON events (acked) WHERE acked IS NOT NULL;

-- Apart from the events, so that a retry is still known after its event has been cleared.
CREATE TABLE idempotency_keys (
    agent TEXT NOT NULL,
    key TEXT NOT NULL,
    event TEXT NOT NULL,
    digest BLOB NOT NULL,
    received REAL NOT NULL,
    PRIMARY KEY (agent, key)
) WITHOUT ROWID;

-- Counting the rows of a full inbox for each arrival would be slower than storing it.
CREATE TABLE unacked (agent TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
CREATE TRIGGER count_arrival AFTER INSERT ON events WHEN new.acked IS NULL BEGIN
    INSERT INTO unacked VALUES (new.agent, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER count_ack AFTER UPDATE OF acked ON events WHEN old.acked IS NULL BEGIN
    UPDATE unacked SET count = count - 1 WHERE agent = old.agent;
END;
CREATE TRIGGER count_deletion AFTER DELETE ON events WHEN old.acked IS NULL BEGIN
    UPDATE unacked SET count = count - 1 WHERE agent = old.agent;
END;
