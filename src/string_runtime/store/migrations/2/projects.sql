-- For a project's app, a digest of the lock's entry that it was installed from.
ALTER TABLE packages ADD COLUMN pin TEXT NOT NULL DEFAULT '';
