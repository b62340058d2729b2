-- `home` is empty for the usual one, and `webhook` until a URL has been issued. A removed agent
-- keeps its row, since its packages stay where they are and must stay guarded.
CREATE TABLE agents (
    -- An id is also a folder's name, and macOS ignores letter case in those.
    id TEXT PRIMARY KEY COLLATE NOCASE,
    created REAL NOT NULL,
    home TEXT NOT NULL,
    webhook TEXT NOT NULL,
    removed INTEGER NOT NULL
);
