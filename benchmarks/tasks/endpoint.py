"""Has a model behind an OpenAI-compatible endpoint do a run's tasks, in one conversation."""

import json
import os
from collections.abc import Sequence
from typing import Any

from benchmarks.tasks import arms, call
from benchmarks.tasks.recorder import read_offers
from benchmarks.tasks.task import Task
from benchmarks.tasks.world import JsonClient, World

MOST_TURNS = 30
_TURN_SECONDS = 3600


def model_client(endpoint: str) -> JsonClient:
    """A key, if the endpoint needs one, comes from `ENDPOINT_KEY`."""
    key = os.environ.get("ENDPOINT_KEY", "none")
    return JsonClient(endpoint.rstrip("/"), f"Bearer {key}", _TURN_SECONDS)


def drive(world: World, tasks: Sequence[Task], endpoint: str, model: str) -> None:
    client = model_client(endpoint)
    offers = read_offers(world)
    tools = [_function(offer["definition"]) for offer in offers]
    told = [f"Do each of the user's tasks with your tools, then answer. {arms.ANSWER_RULE}"]
    told += [offer["instructions"] for offer in offers if offer["instructions"]]
    messages = [{"role": "system", "content": "\n\n".join(told)}]

    for task in tasks:
        messages.append({"role": "user", "content": task.wording(world)})
        answer = ""
        for _ in range(MOST_TURNS):
            request = {"model": model, "messages": messages, "tools": tools}
            message = client.send("POST", "/chat/completions", request)["choices"][0]["message"]
            messages.append(message)
            if not message.get("tool_calls"):
                answer = message.get("content") or ""
                break
            for asked in message["tool_calls"]:
                function = asked["function"]
                reply = call.send(world.folder, function["name"], _arguments(function["arguments"]))
                messages.append({"role": "tool", "tool_call_id": asked["id"], "content": reply})
        call.send(world.folder, "answer", {"task": task.id, "text": answer})


def _function(definition: dict[str, Any]) -> dict[str, Any]:
    function = {
        "name": definition["name"],
        "description": definition["description"],
        "parameters": definition["inputSchema"],
    }
    return {"type": "function", "function": function}


def _arguments(text: str) -> dict[str, Any]:
    """What is no JSON object still goes to the tool, so that it is counted and refused."""
    try:
        arguments = json.loads(text)
    except ValueError:
        arguments = None
    if isinstance(arguments, dict):
        return arguments
    return {"malformed": text}
