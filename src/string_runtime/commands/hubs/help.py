"""`/help`, made from the command table."""

from contextlib import suppress

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.command import SHELL, Command
from string_runtime.commands.pages.banner import action_names
from string_runtime.commands.pages.page import current_page
from string_runtime.errors import NotFound, StringError
from string_runtime.sfmd.words import did_you_mean
from string_runtime.view.view import Form, View

_GRAMMAR = """\
After a command: | jq F, | grep P, | head N, | tail N, > FILE. One command a line runs several, \
but a verb with ⏎ takes the rest of the message.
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
fence is optional."""


def signature(command: Command) -> str:
    return f"{'//' if command.scope == SHELL else '/'}{command.name} {command.usage}".rstrip()


def help_row(command: Command) -> str:
    """A summary that begins with the command's own spelling needs nothing before it."""
    if command.summary.startswith(f"`/{command.name}"):
        return command.summary.replace("`", "")
    return f"{signature(command)} — {command.summary}"


async def show_help(call: Call) -> View:
    verbs = call.services.verbs
    hub = call.topic.name if call.topic.kind == "hub" else None
    if name := call.args.strip().lstrip("/").lower():
        command = (hub and verbs.find(name, hub)) or verbs.find(name) or verbs.find(name, SHELL)
        if command:
            text = f"{help_row(command)}\n{command.detail}".rstrip()
            return View(text=text, form=Form.TEXT, hints=(signature(command),))
        if name in ("app", "apps", "sfmd"):
            return View(text=_APP, form=Form.TEXT, hints=("/check FOLDER", "/install FOLDER"))
        hub = name.rstrip(":")
    if own := [each for each in verbs.all if each.name and each.scope in (hub, f"{hub}:")]:
        where = f"In topic {hub}{':NAME' * (hub == 'bash')}"
        return View(where, "\n".join(map(help_row, own)), Form.TEXT, hints=("/help VERB",))
    if name and (hubs := verbs.hubs_with(name)):
        hints = (f"in topic {each}: /help {name}" for each in hubs)
        raise NotFound(f"/{name} is a verb of topic {' and of '.join(hubs)}.", *hints)
    if name:
        guess = did_you_mean(f"/{name}", [f"/{each}" for each in verbs.names()])
        raise NotFound(f"No verb /{name}.{guess}", f"/find {name}", f"/act.{name} --help")
    general = [each for each in verbs.all if not each.scope]
    others = " ".join(f"/{each.name}" for each in general if not each.listed)
    rows = [help_row(each) for each in general if each.listed]
    rows += (f"Also: {others}", _GRAMMAR)
    with suppress(StringError):
        if (page := await current_page(call)) and page.document and page.document.actions:
            rows.append(f"Actions here: {action_names(call, page.document)}")
    text = "\n".join(rows)
    return View(text=text, form=Form.TEXT, hints=("/find WORDS", "/open app", "/help VERB"))


COMMANDS = (
    Command(
        "help",
        show_help,
        "[VERB|HUB|app]",
        "How a verb is used; `/help app` shows how to write an app",
        immediate=True,
    ),
)
