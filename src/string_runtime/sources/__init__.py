"""Address to content and origin: files, HTTP, HTML and PDF."""
