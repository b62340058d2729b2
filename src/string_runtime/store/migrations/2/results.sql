-- What `@out` stands for, when it has neither a number nor an address.
CREATE TABLE outputs (
    topic INTEGER PRIMARY KEY REFERENCES topics(id) ON DELETE CASCADE,
    media TEXT NOT NULL,
    base TEXT NOT NULL,
    via TEXT NOT NULL,
    data BLOB NOT NULL
);

-- Where `/more TARGET` goes on.
CREATE TABLE cursors (
    id INTEGER PRIMARY KEY,
    topic INTEGER NOT NULL REFERENCES topics(id) ON DELETE CASCADE,
    target TEXT NOT NULL,
    address TEXT NOT NULL,
    rest TEXT NOT NULL,
    UNIQUE (topic, target)
);

-- Commands that were answered RUNNING, until /wait collects them. One without an outcome has
-- not ended, or was cut short.
CREATE TABLE jobs (
    topic INTEGER NOT NULL REFERENCES topics(id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    label TEXT NOT NULL,
    outcome TEXT,
    PRIMARY KEY (topic, number)
);
