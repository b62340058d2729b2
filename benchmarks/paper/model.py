"""The small model that the fine-tuning study tries. It needs the dependency group `paper`."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import openai

from benchmarks.paper.rows import Row
from benchmarks.paper.serve import PORT


class TooLong(Exception):
    """The conversation does not fit the model's context."""


class Answer(NamedTuple):
    text: str
    message: Row
    """The assistant's turn as it is sent back, with any `tool_calls`."""
    written: int


@dataclass(frozen=True, slots=True)
class Model:
    client: openai.OpenAI
    name: str

    @staticmethod
    def add_flags(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--endpoint", default=f"http://127.0.0.1:{PORT}/v1")
        parser.add_argument("--model", help="by default, the first that the endpoint lists")

    @classmethod
    def at(cls, endpoint: str, name: str | None = None) -> Self:
        """A key, if the endpoint needs one, comes from `ENDPOINT_KEY`."""
        key = os.environ.get("ENDPOINT_KEY", "none")
        client = openai.OpenAI(base_url=endpoint, api_key=key, timeout=3600)
        return cls(client, name or client.models.list().data[0].id)

    def chat(self, messages: Sequence[Any], max_tokens: int = 128, **fields: Any) -> Answer:
        """One greedy turn. `fields` join the request: `stop`, `tools`, a server's own."""
        try:
            reply = self.client.chat.completions.create(
                model=self.name,
                messages=messages,
                temperature=0,
                max_tokens=max_tokens,
                extra_body=fields,
            )
        except openai.BadRequestError as error:
            if "context" in str(error).lower() or "too long" in str(error):
                raise TooLong(str(error)) from error
            raise
        message, used = reply.choices[0].message, reply.usage
        turn = message.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True)
        return Answer(message.content or "", turn, used.completion_tokens)
