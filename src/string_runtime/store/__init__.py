"""SQLite and its migrations: topic state and held results."""
