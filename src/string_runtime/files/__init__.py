"""Editing and undo."""
