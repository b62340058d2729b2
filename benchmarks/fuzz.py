"""Coverage-guided fuzzing of the parsers that String has of its own.

    python -m benchmarks.fuzz document|action|shell|command|response -max_total_time=60

Other flags are libFuzzer's. A `StringError` is an answer; any other exception is a finding.
"""

import asyncio
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import atheris

with atheris.instrument_imports(include=["string_runtime"]):
    from string_runtime.actions.binding import bind_action
    from string_runtime.actions.help import describe
    from string_runtime.actions.response import apply_template
    from string_runtime.actions.scope import Scope
    from string_runtime.body import Body
    from string_runtime.calls.result import Form
    from string_runtime.documents.markdown import render
    from string_runtime.errors import StringError
    from string_runtime.runtime.cut import first_part
    from string_runtime.runtime.message import parse_message
    from string_runtime.sfmd import shell_template
    from string_runtime.sfmd.action_fence import parse_action
    from string_runtime.sfmd.action_writer import format_action
    from string_runtime.sfmd.document import Span
    from string_runtime.sfmd.parse import parse
    from string_runtime.sfmd.template import parse_template
    from string_runtime.sfmd.values import parse_json
    from string_runtime.sfmd.words import quote, split_words
    from string_runtime.verbs.table import VERBS

ACTION = """POST /items/{s} -H "X-Key: $KEY"
  description: "Adds one"
  timeout: 1.5s
  auth: header X-Id $ID and basic $A $B
  s, -s: string (required, a|"b c", as:"x y") "Text" = "a"
  n, -n: number[] (min:1, max:9e3, in:query, style:pipe)
  i: integer (1|2) = 1
  b, -b: boolean (nullable)
  j: json
  t: tuple
  body:
    {"s": "{s|base64}", "n": {n}}
"""
RESPONSE = """{v} = {Response.body.a[0].b}
for: x in Response.body.a
{@item} = ({x.b}, {s})
- [{x.b}](act:go?id={x.b}) {@item} {v}
end:
save: c
decode: base64
to: {s}
next: /act.go "{v}" '{s}' · /open {Response.body.c}
"""
SHELL = """bash -c 'echo "{a}" $(cat {b})' ./run $ARGS {...args} $(( {a} + 1 )) $'{b}' <<E
${X:-{a}} `env -i sh -c "x {b[0]}"`
E"""
COMMAND = """/act.go -bs 'b c' --n=1,2 --j {"a": [1]} --t @x {v} | jq .a | grep -i 'a\\|b' > out
/open a.md#L1-L3 | head -n 3 && /set {v} = 1"""
DOCUMENT = f"""---\nname: a\nrequires: [A]\ndefault: go\n---\n[!nav:m](m.md)\n# Title {{#t}}
<!-- #b -->\n[@x label](u) ![i][@r] <http://a.b> https://a.b/c_(d).\n<!-- /b -->\n[@r]: r.md\n
| a | b |\n|---|---|\n| `c` | é |\n\n> - ```py\n>   code\n>   ```\n[!include:b](o.md)
```act.go\n{ACTION}```\n```act.go.response\n{RESPONSE}```\n"""

LOOP = asyncio.new_event_loop()
SCOPE = Scope({"s": "a'b"}, variables={"v": "1"})
BOUND, _ = parse_action("go", ACTION, 1)
REPLY = parse_json('{"a": [{"b": "x)\\n\\"y"}, {"b": [1.50, null]}], "c": "aGk"}')


def document(data):
    for page in (parse(data), parse(data, inert=True)):
        for region in page.regions.values():
            assert 0 <= region.start <= region.end <= len(data)
            render(page, Span(region.start, region.end), lambda *_: "name")
        body = Body.of(render(page, Span(0, len(data)), lambda *_: "name"))
        start, carry = 0, ""
        while start < body.size:
            part = first_part(body, Form.MARKDOWN, start, body.size, 200, carry)
            assert len(part.text) <= 200 and start < part.rest <= body.size
            start, carry = part.rest, part.carry


def action(data):
    # Through a document, since CommonMark changes a NUL and a lone CR before a fence is read.
    if first := parse(b"~~~~act.go\n%b\n~~~~\n" % data).actions.get("go"):
        describe(first, "/act.go")
        again = parse(format_action(first).encode()).actions.get("go")
        assert again and replace(again, line=first.line) == first, (first, again)


def shell(data):
    text = data.decode(errors="replace")
    if shell_template.command_is_complete(text):
        shell_template.check_command(text, ["a", "b"])


def command(data):
    async def shortcut(name):
        return {"x": ("1", "2")}.get(name)

    async def read(path, typed):
        return data

    text = data.decode(errors="replace")
    assert split_words(quote(text)) == [text]
    resolver = SimpleNamespace(shortcut=shortcut, read=read)
    for kind in ("bash", "hub", "tab"):
        steps = parse_message(text, SimpleNamespace(kind=kind, name="app"), VERBS)
        assert steps
    LOOP.run_until_complete(bind_action(BOUND, steps[0].arguments.get("args", ""), SCOPE, resolver))


def response(data):
    template, _ = parse_template(data.decode(errors="replace"), 1)
    apply_template(template, 200, REPLY, SCOPE, lambda name, *_: name, 100)


def main():
    name, *flags = sys.argv[1:]

    def run(data):
        with suppress(StringError):
            globals()[name](data)

    seeds = Path(tempfile.gettempdir(), f"string-fuzz-{name}")
    seeds.mkdir(exist_ok=True)
    (seeds / "seed").write_text(globals()[name.upper()], encoding="utf-8")
    limits = ["-max_len=2048", "-timeout=10", f"-artifact_prefix={seeds}-"]
    atheris.Setup([sys.argv[0], str(seeds), *limits, *flags], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
