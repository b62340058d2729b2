"""Requests: the one client, its redirects, proxies and errors."""
