"""Changing a file for a topic: which part is meant, whether that is safe, and what changed."""
