CREATE TABLE topics (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT '{}',
    UNIQUE (agent, session, name)
);

CREATE TABLE variables (
    topic INTEGER NOT NULL REFERENCES topics(id) ON DELETE CASCADE,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (topic, owner, name)
);

CREATE TABLE shortcuts (
    topic INTEGER NOT NULL REFERENCES topics(id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    via TEXT NOT NULL,
    series TEXT NOT NULL,
    PRIMARY KEY (topic, name)
) WITHOUT ROWID;

-- The remote page that a topic has open, as it was shown.
CREATE TABLE open_pages (
    topic INTEGER PRIMARY KEY REFERENCES topics(id) ON DELETE CASCADE,
    about TEXT NOT NULL,
    body BLOB NOT NULL
);

-- A small result is in `data`; a large one is in the file `held/<file>`.
CREATE TABLE held (
    id INTEGER PRIMARY KEY,
    topic INTEGER NOT NULL REFERENCES topics(id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    media TEXT NOT NULL,
    base TEXT NOT NULL,
    via TEXT NOT NULL,
    size INTEGER NOT NULL,
    dropped INTEGER NOT NULL,
    file TEXT,
    data BLOB,
    UNIQUE (topic, number)
);

CREATE TABLE secrets (
    agent TEXT NOT NULL,
    app TEXT NOT NULL,
    source TEXT NOT NULL,
    config TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    plain INTEGER NOT NULL,
    hosts TEXT NOT NULL,
    PRIMARY KEY (agent, app, source, config, name)
);

CREATE TABLE stats (
    agent TEXT NOT NULL,
    app TEXT NOT NULL,
    verb TEXT NOT NULL,
    calls INTEGER NOT NULL,
    fetched INTEGER NOT NULL,
    shown INTEGER NOT NULL,
    PRIMARY KEY (agent, app, verb)
) WITHOUT ROWID;
