"""The verbs that run shell text."""
