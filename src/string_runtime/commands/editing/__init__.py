"""The verbs that change files."""
