-- The calls of each second, with the estimated tokens that they showed and that their raw results
-- had. `stats`, which has bytes and no times, is no longer added to.
CREATE TABLE usage (
    time INTEGER NOT NULL,
    agent TEXT NOT NULL,
    app TEXT NOT NULL,
    verb TEXT NOT NULL,
    calls INTEGER NOT NULL,
    shown INTEGER NOT NULL,
    raw INTEGER NOT NULL,
    PRIMARY KEY (time, agent, app, verb)
) WITHOUT ROWID;

-- It keeps 366 days.
CREATE TRIGGER usage_cap AFTER INSERT ON usage
BEGIN
    DELETE FROM usage WHERE time < new.time - 366 * 86400;
END;
