"""The catalogue of installed apps and actions, and its search."""
