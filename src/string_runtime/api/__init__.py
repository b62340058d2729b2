"""The Python API: String in any agent loop, sync or async."""
