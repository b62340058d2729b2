"""Lines, patterns, diffs and edits, on bytes of any size. No I/O."""
