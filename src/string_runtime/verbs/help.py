"""`/help`, made from the command table."""

from contextlib import suppress

from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, text_result
from string_runtime.calls.verb import SHELL, Verb, always, operand
from string_runtime.documents.offers import action_names
from string_runtime.documents.page import current_page
from string_runtime.errors import NotFound, StringError
from string_runtime.sfmd.action import REST_OF_LINE
from string_runtime.sfmd.words import did_you_mean

_GRAMMAR = """\
After a command: | jq F, | grep P, | head N, | tail N, > FILE. One command a line runs several; \
to go on after a verb with ⏎, end its line with <<END and its text with a line END.
Topics: any name keeps its own page and history; app:NAME holds an app's secrets; bash:NAME is a \
lasting shell that takes plain shell text. To write an app: /help app."""
_APP = """\
An app is a folder with a string.md:
---
name: notes
type: app
description: Keep and look up notes.
requires: [API_KEY]
---
# Notes
Text that the reader sees. Action fences are hidden.
```act.add
CLI echo {text} >> notes.txt
  description: "Add a note"
  text: string (required) "Arrives as one exact word"
```
```act.search
GET https://api.example.com/notes -H "Authorization: Bearer $API_KEY"
  q: string (required)
  limit: integer (max:50) = 10
```
```act.search.response
for: note in Response.body.items
{@note} = {note.id}
- {@note} {note.title}
end:
```
Other types: number, boolean, path, json, TYPE[]. Parameters that the URL does not use go in the \
query, or for POST, PUT and PATCH in a JSON body. `./script` is the app's own file. The response \
fence is optional.
To make an action of a function that you defined in /py: /save FUNCTION --as APP. To share an app \
with a project's team: /install SOURCE --project."""


def signature(verb: Verb) -> str:
    slashes = "//" if verb.scope == SHELL else "/"
    return f"{slashes}{verb.name} {verb.usage}".rstrip()


def help_row(verb: Verb) -> str:
    """A summary that begins with the verb's own spelling needs nothing before it."""
    if verb.summary.startswith(f"`/{verb.name}"):
        return verb.summary.replace("`", "")
    return f"{signature(verb)} — {verb.summary}"


async def show_help(call: Call, subject: str = "") -> Result:
    verbs = call.services.verbs
    name = subject.strip().lstrip("/").lower()
    verb = verbs.typed_in(call.topic, name) or verbs.find(name, SHELL)
    if name and verb:
        return text_result(f"{help_row(verb)}\n{verb.detail}".rstrip(), signature(verb))
    if name in ("app", "apps", "sfmd"):
        return text_result(_APP, "/check FOLDER", "/install FOLDER")
    hub = name.rstrip(":") or (call.topic.name if call.topic.kind == "hub" else None)
    if own := [each for each in verbs.all if each.name and each.scope in (hub, f"{hub}:")]:
        where = "In topic bash:NAME" if hub == "bash" else f"In topic {hub}"
        return text_result("\n".join(map(help_row, own)), "/help VERB", status=where)
    if not name:
        return await _overview(call)
    if hubs := verbs.hubs_with(name):
        hints = (f"in topic {each}: /help {name}" for each in hubs)
        raise NotFound(f"/{name} is a verb of topic {' and of '.join(hubs)}.", *hints)
    guess = did_you_mean(f"/{name}", [f"/{each}" for each in verbs.names()])
    raise NotFound(f"No verb /{name}.{guess}", f"/find {name}", f"/act.{name} --help")


async def _overview(call: Call) -> Result:
    general = [each for each in call.services.verbs.all if not each.scope]
    others = (f"/{each.name}" for each in general if not each.listed and "." not in each.name)
    rows = [help_row(each) for each in general if each.listed]
    rows += (f"Also: {' '.join(others)}", _GRAMMAR)
    with suppress(StringError):
        page = await current_page(call)
        if page and page.document and page.actions:
            rows.append(f"Actions here: {action_names(call, page.document)}")
    return text_result("\n".join(rows), "/find WORDS", "/open app", "/help VERB")


VERBS = (
    Verb(
        "help",
        show_help,
        "[VERB|HUB|app]",
        "How a verb is used; `/help app` shows how to write an app",
        parameters=(operand("subject", REST_OF_LINE),),
        immediate=True,
        looks_up=always,
        in_shell=always,
    ),
)
