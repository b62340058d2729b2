CREATE TABLE packages (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    -- A name is also a folder's, and macOS ignores letter case in those.
    name TEXT NOT NULL COLLATE NOCASE,
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    address TEXT NOT NULL,
    -- The URL of a linked package's front page; empty for a copy.
    link TEXT NOT NULL,
    description TEXT NOT NULL,
    actions INTEGER NOT NULL,
    identity TEXT NOT NULL,
    options TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- While not empty, the staged folder that still has to be moved into place.
    staged TEXT NOT NULL,
    UNIQUE (agent, name)
);
CREATE INDEX linked_packages ON packages (agent, link) WHERE link != '';

-- One row an action, front page first, and one with an empty `action` for the package itself.
CREATE TABLE package_actions (
    id INTEGER PRIMARY KEY,
    package INTEGER NOT NULL REFERENCES packages(id) ON DELETE CASCADE,
    action TEXT NOT NULL,
    page TEXT NOT NULL,
    verb TEXT NOT NULL,
    summary TEXT NOT NULL
);
CREATE INDEX actions_by_package ON package_actions (package, action);

-- Stemmed words, under the ids of packages and of package_actions. An action's `app` is one word
-- that stands for its package.
CREATE VIRTUAL TABLE app_terms USING fts5(name, summary, detail, tokenize = ascii);
CREATE VIRTUAL TABLE action_terms USING fts5(app, name, summary, path, detail, tokenize = ascii);
CREATE TRIGGER forget_app AFTER DELETE ON packages BEGIN
    DELETE FROM app_terms WHERE rowid = old.id;
END;
CREATE TRIGGER forget_action AFTER DELETE ON package_actions BEGIN
    DELETE FROM action_terms WHERE rowid = old.id;
END;

-- How many apps and actions hold each term, which FTS5 can tell only by reading them all. Every
-- one holds the empty term.
CREATE TABLE term_counts (
    term TEXT PRIMARY KEY,
    apps INTEGER NOT NULL,
    actions INTEGER NOT NULL
) WITHOUT ROWID;
