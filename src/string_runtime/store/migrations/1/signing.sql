-- The key that an installed app was first signed with, whatever source it comes from later.
CREATE TABLE pinned_keys (
    agent TEXT NOT NULL,
    app TEXT NOT NULL COLLATE NOCASE,
    key BLOB NOT NULL,
    PRIMARY KEY (agent, app)
) WITHOUT ROWID;

-- Keyed like secrets. Both are JSON lists; while `gained` is not empty, the secrets are locked.
CREATE TABLE app_powers (
    agent TEXT NOT NULL,
    app TEXT NOT NULL COLLATE NOCASE,
    source TEXT NOT NULL,
    accepted TEXT NOT NULL,
    gained TEXT NOT NULL,
    PRIMARY KEY (agent, app, source)
) WITHOUT ROWID;
