-- The topics that have run a script. A row with no process to match means that one was lost.
CREATE TABLE interpreters (
    topic INTEGER PRIMARY KEY REFERENCES topics(id) ON DELETE CASCADE
);
