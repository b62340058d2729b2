"""HTML to inert Markdown: parse, read into blocks, choose the main content, write."""
