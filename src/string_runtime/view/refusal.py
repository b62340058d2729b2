"""The reply when there is no topic, or no store, to answer with."""

from string_runtime.errors import StringError
from string_runtime.reply import Reply
from string_runtime.view.frame import clip, defuse, next_line, one_line


def refusal(error: StringError, topic: str = "main") -> Reply:
    message = clip(defuse(one_line(error.message)), 300)
    content = f"ERROR({error.code}): {message}\n{next_line(error.hints, 100)}"
    return Reply(topic, content, error.code)
