"""Kinds of content: recognising them, and converting them to text. No I/O."""
