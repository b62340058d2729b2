"""Other formats to SFMD."""
