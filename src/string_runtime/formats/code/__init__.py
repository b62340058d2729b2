"""Source code by its symbols, read with tree-sitter."""
