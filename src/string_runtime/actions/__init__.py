"""Bind an action's arguments, plan the call, run it and shape the response."""
