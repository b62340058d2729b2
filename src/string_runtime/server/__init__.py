"""The daemon and its doors."""
