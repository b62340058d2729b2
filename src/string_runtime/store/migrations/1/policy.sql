-- A question that waits for `string approve`; once `allowed`, it lets its command run one time.
CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    asked REAL NOT NULL,
    text TEXT NOT NULL,
    app TEXT NOT NULL,
    source TEXT NOT NULL,
    action TEXT NOT NULL,
    allowed INTEGER NOT NULL DEFAULT 0
);

-- A lasting yes. An empty `action` stands for the whole app.
CREATE TABLE grants (
    agent TEXT NOT NULL,
    app TEXT NOT NULL,
    source TEXT NOT NULL,
    action TEXT NOT NULL,
    PRIMARY KEY (agent, app, source, action)
);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    topic TEXT NOT NULL,
    verb TEXT NOT NULL,
    command TEXT NOT NULL,
    app TEXT NOT NULL,
    action TEXT NOT NULL,
    origin TEXT NOT NULL,
    decision TEXT NOT NULL,
    outcome TEXT NOT NULL,
    ms REAL NOT NULL,
    size INTEGER NOT NULL,
    rule TEXT NOT NULL
);

-- A row's text is clipped, so a cap on rows is a cap on size.
CREATE TRIGGER audit_cap AFTER INSERT ON audit WHEN new.id % 1000 = 0
BEGIN
    DELETE FROM audit WHERE id <= new.id - 49000;
END;
