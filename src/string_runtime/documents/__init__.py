"""From an address to a loaded page, and from a page to its Markdown."""
