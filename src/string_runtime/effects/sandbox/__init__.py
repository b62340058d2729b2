"""A program's life in the sandbox: its start, its way out, and what the sandbox kept from it."""
