-- The path of an HTTP action's URL, with its placeholders. Empty for what was installed earlier.
ALTER TABLE package_actions ADD COLUMN route TEXT NOT NULL DEFAULT '';
