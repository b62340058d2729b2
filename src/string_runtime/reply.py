"""The finished answer to a message, as every door hands it out."""

from dataclasses import dataclass

from string_runtime.view.view import Image


@dataclass(frozen=True, slots=True)
class Reply:
    """`content` ends with the `next:` line; `code` is None on success."""

    topic: str
    content: str
    code: str | None = None
    images: tuple[Image, ...] = ()

    @property
    def ok(self) -> bool:
        return self.code is None

    @property
    def text(self) -> str:
        """The content in its envelope: what a model is shown."""
        return f"<𝒞=string:{self.topic}>\n{self.content}\n</𝒞>"

    def __str__(self) -> str:
        return self.text
