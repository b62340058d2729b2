"""From a message to a reply: parse, queue, run, pipe, bound and record."""
