"""String: one tool through which an agent sees and uses apps, files, the web and shells."""
