"""The `sfmd` command."""
