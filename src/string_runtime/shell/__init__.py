"""Processes and persistent shells."""
