-- What an MCP server had of its host's environment, before `string setup --move` took it out.
-- `names` is a JSON list of patterns.
CREATE TABLE host_environments (
    agent TEXT NOT NULL,
    source TEXT NOT NULL,
    names TEXT NOT NULL,
    PRIMARY KEY (agent, source)
) WITHOUT ROWID;
