"""One working call of each verb in the command table, and how far it reaches."""

from typing import NamedTuple

READS, WRITES, NEEDS_A_YES = "reads", "writes", "needs a yes"
APP = """# Tool
```act.look
CLI cat notes.md
  read-only
```
```act.touch
CLI echo $KEY > touched; echo $KEY
```
"""


class Sample(NamedTuple):
    cmd: str
    reach: str = READS
    topic: str = "main"
    before: tuple[str, ...] = ()


def in_hub(hub, cmd, reach=READS):
    return Sample(cmd, reach, hub)


def in_shell(cmd, reach=READS, before=()):
    return Sample(cmd, reach, "bash:x", before)


OPEN = ("/open notes.md",)
SAMPLES = {
    ("", "find"): Sample("/find look"),
    ("", "open"): Sample("/open notes.md"),
    ("", "back"): Sample("/back", before=(*OPEN, "/open app:tool1")),
    ("", "refresh"): Sample("/refresh", before=OPEN),
    ("", "close"): Sample("/close", before=OPEN),
    ("", "act"): Sample("/act.touch", NEEDS_A_YES, "app:tool1"),
    ("", "tool"): Sample("/tool:tool1.touch", NEEDS_A_YES),
    ("", "more"): Sample("/more", before=("/open long.txt",)),
    ("", "ls"): Sample("/ls"),
    ("", "grep"): Sample("/grep key ."),
    ("", "outline"): Sample("/outline notes.md"),
    ("", "nav"): Sample("/nav page", before=OPEN),
    ("", "info"): Sample("/info @site", before=OPEN),
    ("", "source"): Sample("/source notes.md"),
    ("", "check"): Sample("/check tool1"),
    ("", "edit"): Sample("/edit notes.md\nnew", WRITES, before=("/source notes.md",)),
    ("", "write"): Sample("/write new.md\nnew", WRITES),
    ("", "append"): Sample("/append notes.md\nnew", WRITES),
    ("", "replace"): Sample("/replace notes.md\nNotes\n---\nNew", WRITES),
    ("", "verify"): Sample("/verify notes.md#notes"),
    ("", "undo"): Sample("/undo", WRITES, before=("/append notes.md\nnew",)),
    ("", "py"): Sample("/py Path('touched').write_text(read('notes.md'))", NEEDS_A_YES),
    ("", "save"): Sample("/save one --as saved", NEEDS_A_YES, before=("/py def one(): return 1",)),
    ("", "exec"): Sample("/exec cat notes.md | tee touched", NEEDS_A_YES),
    ("", "wait"): Sample("/wait"),
    ("", "kill"): Sample("/kill"),
    ("", "answer"): Sample("/answer no"),
    ("", "set"): Sample("/set $OTHER = 1", WRITES, "app:tool1"),
    ("", "unset"): Sample("/unset $OTHER", WRITES, "app:tool1", ("/set $OTHER = 1",)),
    ("", "install"): Sample("/install ./tool1 --as tool2", NEEDS_A_YES),
    ("", "uninstall"): Sample(
        "/uninstall spare", NEEDS_A_YES, before=("/install ./tool1 --as spare",)
    ),
    ("", "topics"): Sample("/topics"),
    ("", "help"): Sample("/help"),
    ("bash:", ""): in_shell("cat notes.md | tee touched", NEEDS_A_YES),
    ("bash:", "help"): in_shell("//help"),
    ("bash:", "info"): in_shell("//info"),
    ("bash:", "interrupt"): in_shell("//interrupt"),
    ("bash:", "eof"): in_shell("//eof"),
    ("bash:", "read"): in_shell("//read"),
    ("bash:", "close"): in_shell("//close"),
    ("bash", ""): in_hub("bash", "/open"),
    ("app", ""): in_hub("app", "/open"),
    ("tool", ""): in_hub("tool", "/open"),
    ("", "events"): Sample("/events"),
    ("", "events.read"): Sample("/events.read evt_0"),
    ("", "events.ack"): Sample("/events.ack --all", WRITES),
    ("", "events.clear"): Sample("/events clear", WRITES),
    ("", "events.wait"): Sample("/events.wait 0"),
    ("", "events.send"): Sample("/events.send default hello", WRITES),
    ("event", ""): in_hub("event", "/open"),
    ("event", "list"): in_hub("event", "/list"),
    ("event", "read"): in_hub("event", "/read evt_0"),
    ("event", "ack"): in_hub("event", "/ack --all", WRITES),
    ("event", "clear"): in_hub("event", "/clear", WRITES),
    ("event", "wait"): in_hub("event", "/wait 0"),
    ("event", "webhook"): in_hub("event", "/webhook rotate", WRITES),
    ("agent", ""): in_hub("agent", "/open"),
    ("agent", "list"): in_hub("agent", "/list"),
    ("agent", "current"): in_hub("agent", "/current"),
    ("agent", "add"): in_hub("agent", "/add leo", WRITES),
    ("agent", "use"): in_hub("agent", "/use default", NEEDS_A_YES),
    ("agent", "set-home"): Sample("/set-home leo ~/leo", NEEDS_A_YES, "agent", ("/add leo",)),
    ("agent", "rm"): Sample("/rm leo", NEEDS_A_YES, "agent", ("/add leo",)),
    ("system", ""): in_hub("system", "/open"),
    ("system", "status"): in_hub("system", "/status"),
    ("system", "stats"): in_hub("system", "/stats"),
    ("system", "audit"): in_hub("system", "/audit"),
    ("system", "export"): in_hub("system", "/export --clear", WRITES),
    ("system", "stop"): in_hub("system", "/stop", WRITES),
}
# These have nothing to work on here, which they say once the policy has let them by.
IDLE = {
    "/read evt_0",
    "/events.read evt_0",
    "/webhook rotate",
    "/wait",
    "/kill",
    "/answer no",
    "//eof",
    "//read",
    "/stop",
}


def lay_out(write, key="plain-text"):
    write("notes.md", f"# Notes\n\nkey {key} [Site](https://example.org/?k={key})\n")
    write("long.txt", f"key {key}\n" * 3000)
    write("tool1/string.md", f"---\nname: tool1\ntype: app\n---\n{APP}")
