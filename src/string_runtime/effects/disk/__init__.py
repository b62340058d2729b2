"""Changing a file so that no crash tears it, and taking the change back."""
