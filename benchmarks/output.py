"""Tokens of real failing runs as String shows them, and whether each failure is still shown.

Each project is fetched from its registry, broken in a fixed way, and run once. That output is then
replayed through `/exec`, here and in another installation:

    python -m benchmarks.output OTHER_BIN_FOLDER [first|later] [--show]

The rules were first made for the `FIRST` runs, and later revised with all in view. A run's `facts`
are patterns for its tool's failure names, messages and places. Whatever they match in the whole
output must be in the reply.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import peers
from benchmarks.measure import Scratch, print_table, scratch_daemon, tokens

FUNCTIONS = r"""
set -e
tools() { python3 -m venv env; . env/bin/activate; pip install -q "$@"; }
sdist() { pip download -q --no-deps --no-binary "${1%==*}" --no-build-isolation "$1"; unpack; }
package() { npm pack --silent "$1"; unpack; }
unpack() { mkdir project; tar xf ./*gz -C project --strip-components 1; cd project; }
modules() { echo {} > package.json; npm install --silent "$@"; PATH=$PWD/node_modules/.bin:$PATH; }
"""


class Run(NamedTuple):
    name: str
    setup: str
    command: str
    facts: tuple[str, ...]


PYTEST = (r"^_+ (\S+) _+$", r"^E +(\w*(?:Error|assert).{0,80})", r"^(\S+\.py:\d+): \w+$")
COMPILER = (r"([\w.-]+:\d+):\d+: (?:fatal )?error", r"\berror: (.{0,80})")
JS_PLACE = r"\b((?:compliance|jmespath)\.js:\d+):\d+\)?\n(?!.*project/)"
TOOLZ = """tools pytest setuptools wheel; sdist toolz==0.12.1
sed -i 's/return itertools.islice(seq, n)$/return itertools.islice(seq, n + 1)/' toolz/itertoolz.py
sed -i 's/rv.update(zip(map(func, d.keys()), d.values()))/rv.update(d)/' toolz/dicttoolz.py"""
JMESPATH = """package jmespath@0.15.0
sed -i 's/return Math.ceil(/return Math.floor(/; s/return Math.abs(/return (/' jmespath.js"""
ZOD = """package zod@3.25.76
sed -i 's/\\(input.data.length\\) < check.value/\\1 <= check.value/' src/v3/types.ts v3/types.js"""

FIRST = (
    Run("pytest -v, toolz", TOOLZ, "python -m pytest -v toolz", PYTEST),
    Run("pytest, toolz", TOOLZ, "python -m pytest toolz", PYTEST),
    Run(
        "mocha, jmespath",
        f"modules mocha@10; {JMESPATH}",
        "mocha test",
        (r"^ +(should pass test .*):$", r"^ +(\w*Error.{0,80})", JS_PLACE),
    ),
    Run(
        "make, Lua",
        """tools setuptools wheel; sdist lupa==2.1; cd third-party/lua54
        sed -i '0,/lua_State .L/s//lua_Stat *L/' lgc.c; sed -i '0,/return 1;/s//return 1/' loslib.c
        """,
        "make -k MYCFLAGS=-O0",
        COMPILER,
    ),
    Run(
        "pip install, ujson",
        """tools setuptools wheel setuptools_scm; sdist ujson==5.10.0
        sed -i '0,/return NULL;/s//return NUL;/' python/JSONtoObj.c""",
        "pip install flask requests rich httpx .",
        (*COMPILER, r"^ *ERROR: (.{0,80})"),
    ),
)

LATER = (
    Run(
        "pytest -v, boltons",
        """tools 'pytest<8' setuptools wheel; sdist boltons==24.0.0
        sed -i 's/return list(chunk_iter)$/return list(chunk_iter)[1:]/' boltons/iterutils.py
        sed -i 's/self.hit_count += 1/self.hit_count += 2/' boltons/cacheutils.py""",
        "python -m pytest -v tests",
        PYTEST,
    ),
    Run(
        "unittest -v, more-itertools",
        """tools flit_core; sdist more-itertools==10.2.0
        sed -i 's/return sum(map(pred, iterable))/return sum(iterable)/' more_itertools/recipes.py
        sed -i 's/return next(counter)/return next(counter) + 1/' more_itertools/more.py""",
        "python -m unittest -v tests.test_more tests.test_recipes",
        (r"^(?:FAIL|ERROR): (\w+)", r"^(\w+Error.{0,80})", r'(test_\w+\.py", line \d+)'),
    ),
    Run(
        "jest, jmespath",
        f"modules jest@29; {JMESPATH}",
        "jest --verbose --testMatch '**/test/*.js'",
        (r"● .* › (.*)", r"^ +(Expected value.*)\n", JS_PLACE),
    ),
    Run(
        "vitest, zod",
        f"modules vitest@3 vite@6 --legacy-peer-deps; {ZOD}; ln -s ../project ../node_modules/zod",
        "vitest run --reporter verbose src/v3/tests/{string,array,object,number,error}.test.ts",
        (r"FAIL .* > (.*)", r"^(\w+Error.{0,80})", r"❯ (\S+\.test\.ts:\d+)"),
    ),
    Run(
        "tape, qs",
        """modules tape@5 for-each mock-property has-override-mistake has-property-descriptors \\
          iconv-lite@0.5 safer-buffer object-inspect es-value-fixtures has-proto side-channel
        package qs@6.13.0; sed -i 's/parameterLimit: 1000/parameterLimit: 3/' lib/parse.js""",
        "tape test/parse.js test/utils.js",
        (r"^not ok (.*)", r"^ +at: .*/(\w+\.js:\d+)", r"^ +(?:expected|actual): +([^|].{0,60})"),
    ),
    Run(
        "tsc, zod",
        f"modules typescript@5.5; {ZOD}; sed -i 's/ dirty()/ soil()/' src/v3/helpers/parseUtil.ts",
        "tsc --noEmit --strict --target es2020 --moduleResolution node src/v3/index.ts",
        (r"(\w+\.ts\(\d+),\d+\): error", r"error (TS.{0,80})"),
    ),
    Run(
        "go test -v, encoding/csv",
        """cp -r "$(go env GOROOT)"/src/encoding/csv project; cd project; chmod -R u+w .
        rm -f example_test.go fuzz_test.go; go mod init example.com/csv
        sed -i 's/if r.TrimLeadingSpace {/if false {/' reader.go
        echo 'var _ = unicode.IsSpace' >> reader.go""",
        "go test -v .",
        (r"--- FAIL: (\S+)", r"(\w+_test\.go:\d+: .{0,60})", r"^ +((?:got|want) .*)"),
    ),
    Run(
        "cmake, libuv",
        """tools setuptools wheel 'cython<3'; sdist uvloop==0.19.0; cd vendor/libuv
        sed -i '0,/return 0;/s//return zero;/' src/unix/tcp.c""",
        "cmake -B out -DBUILD_TESTING=OFF && cmake --build out -- -k",
        COMPILER,
    ),
    Run(
        "npm install, express",
        """mkdir project; cd project
        echo '{"scripts": {"postinstall": "node -e \\"require(`./setup`)\\""}}' > template
        tr '`' "'" < template > package.json
        npm pkg set dependencies.express=4.18.2 dependencies.request=2.88.2""",
        "npm install --no-audit --loglevel http",
        (r"(Error: .{0,80})", r"npm error (command .*)"),
    ),
)


def recorded(run: Run) -> Path:
    """A file with the run's output, which is made on first use."""
    log = peers.HOME / "output" / (re.sub(r"\W+", "-", run.name) + ".log")
    if log.exists():
        return log
    log.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        script = (
            f"{FUNCTIONS}\n{run.setup}\nif ({run.command}) > {folder}/log 2>&1; then exit 1; fi"
        )
        subprocess.run(["bash", "-c", script], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        shutil.move(Path(folder, "log"), log)
    return log


def reply(scratch: Scratch, log: Path) -> str:
    (scratch.workspace / "run").write_text(f"cat '{log}'; exit 1", encoding="utf-8")
    return scratch.run("main", "/exec bash run", check=False)


def facts_in(run: Run, output: str) -> set[str]:
    plain = re.sub(r"\x1b\[[\d;]*m", "", output)
    return {fact.strip() for each in run.facts for fact in re.findall(each, plain, re.MULTILINE)}


def compare(run: Run, other: Scratch, this: Scratch) -> list[object]:
    log = recorded(run)
    output = log.read_text(encoding="utf-8")
    facts = facts_in(run, output)
    before, after = reply(other, log), reply(this, log)
    if "--show" in sys.argv:
        print(after, "MISSING:", [fact for fact in facts if fact not in after], file=sys.stderr)
    shown = [f"{sum(fact in text for fact in facts)}/{len(facts)}" for text in (before, after)]
    sizes = [tokens(text) for text in (output, before, after)]
    return [run.name, *sizes, sizes[1] / sizes[2], *shown]


def main() -> None:
    groups = {"first": FIRST, "later": LATER}
    chosen = [name for name in groups if name in sys.argv] or list(groups)
    with scratch_daemon(Path(sys.argv[1])) as other, scratch_daemon() as this:
        for name in chosen:
            header = [name, "Whole", "Other", "This", "Ratio", "Facts, other", "Facts, this"]
            print_table(header, (compare(run, other, this) for run in groups[name]))


if __name__ == "__main__":
    main()
