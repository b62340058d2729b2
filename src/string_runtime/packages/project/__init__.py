"""A project's apps: the list in `.string/apps.toml`, its lock, and installing from them."""
