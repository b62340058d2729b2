"""Running actions, and setting the values that they use."""
