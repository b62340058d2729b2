"""Text to `Document`: parsing and checking String-Flavored Markdown. No I/O."""
