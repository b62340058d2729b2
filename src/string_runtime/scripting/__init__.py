"""What a script runs on: apps as objects, and the loop of a topic's Python.

It imports only the standard library, so that it starts at once. It holds no secret and judges
nothing: each call is a request to the runtime, which `actions/serving.py` answers.
"""
