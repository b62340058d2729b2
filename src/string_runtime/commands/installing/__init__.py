"""The verbs that check, add, list and remove packages."""
