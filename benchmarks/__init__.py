"""One script a topic, each run as `python -m benchmarks.NAME`."""
