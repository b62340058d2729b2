-- `id` is the running total of bytes recorded, so a range of ids is a size.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    topic TEXT NOT NULL,
    command TEXT NOT NULL,
    reply TEXT NOT NULL
);
