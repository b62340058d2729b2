"""A message's way from text to reply. Begin with `pipeline.py`. Nothing here names a verb."""
