"""One runner for each kind of action: it causes the effect, and gives back a result."""
