"""The subcommands of `string` that are for people. They may be slow to start, and may prompt."""
