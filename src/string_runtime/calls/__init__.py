"""The values that every part shares: a caller, a call, a verb and a result."""
