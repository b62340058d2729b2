-- Where a topic's next shell starts. `running` with no shell to match means that one was lost.
CREATE TABLE shells (
    topic INTEGER PRIMARY KEY REFERENCES topics(id) ON DELETE CASCADE,
    cwd BLOB NOT NULL,
    running INTEGER NOT NULL
);
