"""Real tasks with checked outcomes, done through String, a shell, or both.

`docs/evaluation.md` gives the method, and `python -m benchmarks.tasks --help` the commands.
"""
