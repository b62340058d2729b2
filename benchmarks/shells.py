"""What a shell command costs over an empty call, through a running daemon's MCP door."""

import subprocess
from functools import partial

from benchmarks.measure import median_ms, medians_ms, print_table, scratch_daemon

ACTION = "```act.say\nCLI echo {text}\n  text: string\n```\n"
CALLS = {
    "Empty call (`//info`)": ("bash:dev", "//info"),
    "Warm shell, `true`": ("bash:dev", "true"),
    "Warm shell, `echo hi`": ("bash:dev", "echo hi"),
    "Warm shell, `/bin/echo hi`": ("bash:dev", "/bin/echo hi"),
    "`/exec echo hi`": ("main", "/exec echo hi"),
    "Shell action, `echo {text}`": ("main", "/act.say hi"),
}


def main() -> None:
    with scratch_daemon() as scratch, scratch.mcp() as server:
        tool = server.tools()[0]["name"]

        def call(topic: str, cmd: str) -> str:
            return server.call(tool, topic=topic, cmd=cmd)

        (scratch.workspace / "app.md").write_text(ACTION, "utf-8")
        call("main", "/open app.md")
        call("bash:dev", "true")
        times = medians_ms({name: partial(call, *each) for name, each in CALLS.items()}, 300, 20)
        empty = next(iter(times.values()))
        rows = [(name, time, time - empty) for name, time in times.items()]
        print_table(("Call", "Median ms", "Over an empty call"), rows)

        def fresh() -> None:
            call("bash:new", "true")
            call("bash:new", "//close")

        def prompt() -> None:
            call("bash:dev", "read -p 'Colour? ' colour")
            call("bash:dev", "teal")

        flood = "head -c 20000000 /dev/zero | tr '\\0' x"
        works = {
            "Floor: `bash -c true` from Python": partial(subprocess.run, ["bash", "-c", "true"]),
            "Start a shell, run `true`, close it": fresh,
            "A prompt and its answer": prompt,
            "20 MB of output in a shell": partial(call, "bash:dev", flood),
            "20 MB of output from `/exec`": partial(call, "main", f"/exec {flood}"),
        }
        print_table(("Work", "Median ms"), [(name, median_ms(works[name], 9, 1)) for name in works])


if __name__ == "__main__":
    main()
