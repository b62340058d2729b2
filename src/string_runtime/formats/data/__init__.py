"""Results that are data (JSON, JSON Lines, CSV, binary) as compact Markdown."""
