"""`/find` and `/grep`."""
