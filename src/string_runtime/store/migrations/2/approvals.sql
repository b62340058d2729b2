-- `choice` is the answer as it was given. `covers` has a digest of each command that the person is
-- shown, all of which a yes for the whole message allows.
ALTER TABLE approvals ADD COLUMN session TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN covers TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN choice TEXT NOT NULL DEFAULT '';
UPDATE approvals SET choice = CASE allowed WHEN 1 THEN 'once' WHEN -1 THEN 'no' ELSE '' END;
ALTER TABLE approvals DROP COLUMN allowed;

-- A grant with a `session` ends with it, or at `until`. One without an `app` is for the effect whose
-- digest is in `source`, and `action` names that effect.
ALTER TABLE grants RENAME TO earlier_grants;
CREATE TABLE grants (
    agent TEXT NOT NULL,
    app TEXT NOT NULL,
    source TEXT NOT NULL,
    action TEXT NOT NULL,
    session TEXT NOT NULL DEFAULT '',
    until REAL,
    PRIMARY KEY (agent, app, source, action, session)
);
INSERT INTO grants (agent, app, source, action) SELECT * FROM earlier_grants;
DROP TABLE earlier_grants;
