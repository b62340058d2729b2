"""All that a command does outside its topic. Each function asks the guard before it acts."""
