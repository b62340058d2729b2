"""The verbs about String itself: agents, events, topics, the system and help."""
