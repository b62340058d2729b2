"""Pages from the web, and what a site says of itself."""
