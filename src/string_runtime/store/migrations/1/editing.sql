-- Paths are bytes, because a file's name need not be UTF-8.
CREATE TABLE read_marks (
    topic INTEGER NOT NULL REFERENCES topics(id) ON DELETE CASCADE,
    path BLOB NOT NULL,
    mark TEXT NOT NULL,
    PRIMARY KEY (topic, path)
) WITHOUT ROWID;

-- A file as the topic last knew it, to show what someone else has changed since.
CREATE TABLE read_snapshots (
    id INTEGER PRIMARY KEY,
    topic INTEGER NOT NULL REFERENCES topics(id) ON DELETE CASCADE,
    path BLOB NOT NULL,
    content BLOB NOT NULL,
    UNIQUE (topic, path)
);

CREATE TABLE undo_steps (
    id INTEGER PRIMARY KEY,
    topic INTEGER NOT NULL REFERENCES topics(id) ON DELETE CASCADE,
    path BLOB NOT NULL,
    -- 0 from just before the write until just after it.
    done INTEGER NOT NULL,
    step TEXT NOT NULL,
    -- The bytes that the edit removed: their size, and the file that holds them or they themselves.
    size INTEGER NOT NULL,
    file TEXT NOT NULL,
    removed BLOB NOT NULL
);
CREATE INDEX undo_steps_by_topic ON undo_steps (topic, id);
