"""From an address to an uncut view."""
