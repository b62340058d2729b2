"""Source code by its symbols: outlines, addresses, edits and the syntax check."""

import codecs

import pytest

SESSION = '''\
import os

TIMEOUT = 30


class Session:
    """A connection."""

    retries = 3

    # Sends it once.
    @traced
    def send(self, request,
             stream=False) -> int:
        return 1

    @property
    def name(self):
        return "café"

    @name.setter
    def name(self, value):
        pass


def close():
    pass
'''
OUTLINE = """\
3 TIMEOUT = 30
6-23 class Session
 11-15 @traced def send(self, request, stream=False) -> int
 17-19 @property def name(self) ~1
 21-23 @name.setter def name(self, value) ~2
26-27 def close()"""
SEND = """\
11 |     # Sends it once.
12 |     @traced
13 |     def send(self, request,
14 |              stream=False) -> int:
15 |         return 1"""
LONG = "class Big:\n" + "".join(
    f"    def step{n}(self):\n        return {'1 + ' * 60}{n}\n" for n in range(40)
)

# A file's name; the text before a symbol, the symbol and the text after it; and its address.
SAMPLES = [
    ("a.js", "class A {\n", "  /** Doc. */\n  #run(x) {\n    go();\n  }\n", "}\n", "A.#run"),
    ("a.js", "let z;\n", "export const run = async (x) => {\n  go();\n};\n", "", "run"),
    ("a.js", "(function () {\n", "A.prototype.run = function () {};\n", "})();\n", "A.run"),
    ("a.ts", "class A {\n", "  @Get()\n  run(x: number): void {}\n", "}\n", "A.run"),
    ("a.ts", "let z;\n", "// Doc.\nexport type Id = string | number;\n", "", "Id"),
    ("a.tsx", "let z; // z\n", "export default function App() { return <b />; }\n", "", "App"),
    ("a.go", "package a\n", "// Run runs.\nfunc (s *Set[T]) Run() {\n}\n", "", "Set.Run"),
    ("a.go", "package a\nconst (\n\tA = iota\n", "\tB\n", ")\n", "B"),
    ("a.rs", "impl<T> A<T> {\n", "    /// Doc.\n    #[inline]\n    fn run() {}\n", "}\n", "A::run"),
    ("A.java", "class A {\n", "  /** Doc. */\n  @Override\n  void run() {}\n", "}\n", "A.run"),
    ("a.c", "int z;\n", "/* Doc. */\nAPI const char *\nrun(void)\n{\n}\n", "", "run"),
    ("a.c", "int z;\n", "typedef struct tag {\n  int x;\n} point;\n", "", "point"),
    ("a.c", "int z;\n", "#define MAX(a, b) \\\n  (a)\n", "int y;\n", "MAX"),
    ("a.cpp", "namespace n {\n", "template <class T>\nvoid A<T>::run() {}\n", "}\n", "n.A.run"),
    ("a.h", "class LIB_API A : B {\n", "  LIB_INLINE int run() { return 1; }\n", "};\n", "A.run"),
    ("a.h", "struct A {\n", "  ~A();\n", "};\n", "A.~A"),
    ("a.c", "#if X\nint f(int a) {\n#else\nint f() {\n#endif\n}\n", "void g() {}\n", "", "g"),
    ("a.h", "int z;\n", "API int CALL run OF((int a,\n  int b));\n", "", "run"),
    ("a.sh", "#!/bin/sh\n", "# Doc.\nrun() {\n  go\n}\n", "run\n", "run"),
    ("deploy", "#!/usr/bin/env bash\n", "export PORT=80\n", "", "PORT"),
]


def shown(reply):
    """The text between a reply's first line and its hints."""
    return reply.partition("\n---\n")[2].rpartition("\nnext:")[0].rstrip("\n")


@pytest.mark.parametrize(("name", "before", "symbol", "after", "address"), SAMPLES)
async def test_a_symbol_is_its_exact_lines(agent, name, before, symbol, after, address):
    path = agent.write(name, before + symbol + after)
    await agent.ok(f"/open {name}#{address} > got.txt")
    assert (agent.workspace / "got.txt").read_bytes() == symbol.encode()
    assert "syntax error" not in await agent.ok(f"/replace {name}#{address} --delete")
    assert path.read_bytes() == (before + after).encode()


@pytest.mark.parametrize(
    "data",
    [
        SESSION.encode(),
        SESSION.replace("\n", "\r\n").encode(),
        SESSION.replace("\n", "\r").encode(),
        codecs.BOM_UTF8 + SESSION.encode(),
        SESSION.encode("utf-16"),
        SESSION.encode("latin-1"),
    ],
    ids=["plain", "CRLF", "CR", "BOM", "UTF-16", "Latin-1"],
)
async def test_outline_and_symbol_however_the_file_was_saved(agent, data):
    agent.write("S.PY", data)
    assert shown(await agent.ok("/outline S.PY")) == OUTLINE
    reply = await agent.ok("/open S.PY#send")
    assert reply.startswith("Opened S.PY#Session.send\n")
    assert shown(reply) == SEND


async def test_several_symbols_duplicates_and_a_miss(agent):
    agent.write("s.py", SESSION)
    reply = await agent.ok("/open s.py#L1,name~2,clos")
    assert reply.startswith("Opened 2 parts of s.py No symbol #clos in s.py. Did you mean close?")
    assert shown(reply).splitlines()[:4] == [
        "#L1",
        "1 | import os",
        "#Session.name~2",
        "21 |     @name.setter",
    ]
    assert "17 |     @property" in await agent.ok("/open s.py#name")
    miss = await agent("/open s.py#Client.sned")
    assert miss.content.endswith("next: /open s.py#Session.send")


async def test_long_code_opens_as_an_outline_but_its_data_is_the_code(agent):
    agent.write("big.py", LONG)
    reply = await agent.ok("/open big.py")
    assert reply.startswith("Opened big.py as an outline (81 lines)\n---\n1-81 class Big\n 2-3 def")
    assert reply.endswith("/open big.py#L1-L81")
    assert "return 1 + 1" in await agent.ok("/open @out")
    assert "as an outline" in await agent.ok("/open big.py#Big")
    for number, address in enumerate(["big.py", "big.py#Big"]):
        assert "outline" not in await agent.ok(f"/open {address} > {number}.txt")
        assert (agent.workspace / f"{number}.txt").read_bytes() == LONG.encode()
        assert "outline" not in await agent.ok(f"/open {address} | tail -1")
    assert "have not seen" in (await agent("/write big.py\npass")).content


async def test_a_long_script_with_few_symbols_opens_as_its_lines(agent):
    agent.write("run.py", "A = 1\nB = 2\n" + "print(A + B)\n" * 1000)
    assert "print(A + B)" in await agent.ok("/open run.py")


async def test_a_long_outline_gives_up_signatures_first(agent):
    agent.write("w.py", "".join(f"def f{n}({'a, ' * 30}b): pass\n" for n in range(200)))
    reply = await agent.ok("/outline w.py")
    assert "names only" in reply and "\n200 f199\n" in reply
    assert "def f199(a, a" in await agent.ok("/outline w.py | tail -1")


async def test_a_folder_has_an_outline_and_finds_a_symbol(agent):
    agent.write("src/net/s.py", SESSION)
    agent.write("src/made/s.py", SESSION)
    agent.write("src/.gitignore", "made/\n")
    agent.write("src/m.go", "package m\n\nfunc close() {}\n")
    assert shown(await agent.ok("/outline src")) == f"m.go\n3 func close()\nnet/s.py\n{OUTLINE}"
    reply = await agent.ok("/open src#Session.send")
    assert reply.startswith("Opened src/net/s.py#Session.send\n") and shown(reply) == SEND
    both = await agent.ok("/open src#close")
    assert "src/m.go#close\n3 | func" in both and "src/net/s.py#close\n26 | def" in both
    assert (await agent("/open src#sned")).content.endswith("/open src/net/s.py#Session.send")


async def test_a_large_folder_names_what_it_leaves_out(agent):
    for n in range(60):
        agent.write(f"p/d{n // 20}/m{n}.py", "".join(f"CONSTANT_{k} = 1\n" for k in range(20)))
    reply = await agent.ok("/outline p")
    assert len(reply) <= 8000 and "more files not listed" in reply and "d2/ (20)" in reply


async def test_code_from_a_url_and_from_an_action(agent, server):
    server.route("/big.py", lambda request: (200, {"Content-Type": "text/plain"}, LONG))
    server.route("/raw", lambda request: (200, {"Content-Type": "text/x-python"}, SESSION))
    assert "as an outline" in await agent.ok(f"/open {server.url}/big.py")
    assert "4 |     def step1(self):" in await agent.ok(f"/open {server.url}/big.py#step1")
    await agent.install("repo", f"```act.get\nGET {server.url}/raw\n```\n")
    await agent.ok("/tool:repo.get")
    assert shown(await agent.ok("/outline @out-1")) == OUTLINE
    assert shown(await agent.ok("/open @out-1#send")) == SEND


async def test_replacing_a_symbol(agent):
    path = agent.write("s.py", SESSION.replace("\n", "\r\n"))
    await agent.ok("/replace s.py#send\n    def send(self):\n        return 2")
    await agent.ok("/replace s.py#close\npass\n---\nreturn 3")
    await agent.ok("/append s.py#TIMEOUT\nLIMIT = 4\n")
    text = path.read_bytes()
    assert b"3\r\n\r\n    def send(self):\r\n        return 2\r\n\r\n    @property" in text
    assert b"30\r\nLIMIT = 4\r\n" in text and text.endswith(b"close():\r\n    return 3\r\n")
    assert "#Session.name~2 L" in (await agent("/replace s.py#name\n    x = 1")).content
    assert "no Session.name now" not in await agent.ok("/replace s.py#name~2\n    x = 1")
    assert "there is no Session.send now" in await agent.ok("/replace s.py#send\ndef send(): pass")
    assert (await agent("/write new.py#A.b\nx")).content.startswith("ERROR(NOT_FOUND)")


@pytest.mark.parametrize("look", ["/open s.py#send", "/outline s.py", "/open .#send"])
async def test_a_symbol_that_someone_else_changed_is_not_replaced(agent, look):
    agent.write("s.py", SESSION)
    await agent.ok(look)
    agent.write("s.py", SESSION.replace("return 1", "return 7"))
    assert "changed since you read it" in (await agent("/replace s.py#send --delete")).content
    await agent.ok("/open s.py#send")
    await agent.ok("/replace s.py#send --delete")


async def test_a_symbol_of_minified_code_leaves_its_neighbours(agent):
    path = agent.write("m.js", "function a(){return 1}function b(){return 2}var c=3,d=4;")
    assert shown(await agent.ok("/open m.js#b")) == "1 | function b(){return 2}"
    await agent.ok("/replace m.js#b\nfunction b(){}\n")
    await agent.ok("/replace m.js#d\nd=5")
    assert path.read_bytes() == b"function a(){return 1}function b(){}var c=3,d=5;"


async def test_only_errors_that_the_edit_brought_are_reported(agent):
    agent.write("a.c", "void f(void) {\n  each(int x in xs, 1) { g(x); }\n  g(1);\n}\n")
    assert "syntax error" not in await agent.ok("/replace a.c\n{ g(x)\n---\n{ h(x)")
    reply = await agent.ok("/replace a.c\ng(1);\n---\ng(1;")
    assert "Likely new C syntax error at L3" in reply and "at L2" not in reply


async def test_code_that_is_too_large_still_has_lines(agent):
    agent.write("huge.js", "var a = 1;\n" * 500_000)
    assert "var a = 1;" in await agent.ok("/open huge.js")
    assert (await agent("/outline huge.js")).content.startswith("ERROR(TOO_LARGE)")


async def test_a_symbol_that_does_not_parse_is_replaced_only_once_seen(agent):
    agent.write("a.go", "package a\n\nfunc A() {\n\tgo x(1 2)\n}\n\nfunc B() {}\n")
    assert "does not parse" in (await agent("/replace a.go#A\nfunc A() {}")).content
    await agent.ok("/open a.go#A")
    await agent.ok("/replace a.go#A\nfunc A() {}")


async def test_shell_functions_are_found_past_what_the_grammar_misreads(agent):
    agent.write("a.sh", 'x="\nlate()\n{\n  :\n}\n')
    assert shown(await agent.ok("/outline a.sh")).endswith("2-5 late()")


async def test_a_secret_in_a_signature_is_masked_before_it_is_shortened(agent):
    secret = "sk-4f9Qz81LmXv20PbTr7Yw"
    await agent.install("shop", "# Shop\n")
    await agent.ok(f"/set $KEY = {secret}", "app:shop")
    agent.write("k.py", f"KEY = '{'x' * 66} {secret}'\n")
    for command in ("/outline k.py", "/open k.py#KEY", "/outline .", "/open .#KEY"):
        assert secret[:5] not in await agent.ok(command)


@pytest.mark.parametrize(
    ("name", "text"),
    [("p.sh", "a|" * 20_000 + "("), ("v.js", "var " + ",".join(["a=1"] * 60_000))],
    ids=["pipes", "symbols"],
)
async def test_code_that_would_stall_the_parser_is_refused(agent, name, text):
    agent.write(name, text)
    assert (await agent(f"/outline {name}")).content.startswith("ERROR(TOO_LARGE)")


async def test_an_outline_names_the_lines_that_do_not_parse(agent):
    agent.write("a.rs", "fn a() {}\n\n) ) =>\n] ] =>\n\nfn b() {}\n")
    assert shown(await agent.ok("/outline a.rs")) == "1 fn a()\n3-4 (unparsed)\n6 fn b()"


@pytest.mark.parametrize(
    ("name", "text", "outline"),
    [
        (
            "a.py",
            f"class A:\n  @property\n  def x(self): ...\n@a.get('/')\n@b({'1' * 60})\ndef f(): ...",
            "1-3 class A\n 2-3 @property def x(self)\n4-6 @a.get('/') @b(…) def f()",
        ),
        (
            "a.ts",
            "@Route('a')\nexport class A {\n  @Get()\n  run() {}\n}\n",
            "1-5 @Route('a') export class A\n 3-4 @Get() run()",
        ),
        (
            "A.java",
            "class A {\n  @Override @Test\n  public void run() {}\n}\n",
            "1-4 class A\n 2-3 @Test public void run()",
        ),
        ("a.rs", "#[test]\n// Why.\n#[inline]\nfn a() {}\n", "1-4 #[test] fn a()"),
        (
            "a.js",
            "(function main() {\nvar MAX = 1;\nget('ip', function ip() {\nvar local;\n});\n"
            "A.prototype.at = at;\neach(function () { var local; });\n}).call(this);\n",
            "2 var MAX = 1\n3-5 function ip()\n6 A.prototype.at = at",
        ),
        (
            "chain.js",
            "a.get =\na.header = function () {\n};\n",
            "1-3 a.get = a.header = function ()\n2-3 a.header = function ()",
        ),
        (
            "umd.js",
            "(function (f) { f(); })(function () {\nvar MAX = 1;\n});\n",
            "2 var MAX = 1",
        ),
    ],
)
async def test_an_outline_has_decorators_and_what_scripts_wrap(agent, name, text, outline):
    agent.write(name, text)
    assert shown(await agent.ok(f"/outline {name}")) == outline


async def test_a_method_of_a_prototype_object_goes_by_its_class(agent):
    agent.write("a.js", "function A() {}\nA.prototype = {\n  run: function () {},\n};\n")
    assert shown(await agent.ok("/open a.js#A.prototype.run")) == "3 |   run: function () {},"
