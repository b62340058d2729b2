"""Reading web pages: how much of the main text is found and how fast, beside trafilatura.

    STRING_CORPUS=… python -m benchmarks.web

The converters take turns on each page, and each sees a page once. `/open` is the whole command on
a loopback server: the request, conversion, shortcuts and the first view. It is sent to a daemon, as
the CLI and MCP send it, and to a runtime in this process. It is scored on every part that `/more`
then gives.
"""

import json
import re
import statistics
import subprocess
import time
from collections import defaultdict

from benchmarks import peers
from benchmarks.loopback import serving
from benchmarks.measure import print_table, scratch_daemon
from benchmarks.web_corpus import Sample, mean, samples, score
from string_runtime import String
from string_runtime.formats.html import evidence
from string_runtime.formats.html.page import read_html

_TRAFILATURA = """
import json, sys, time, trafilatura
for line in sys.stdin:
    html = json.loads(line)
    start = time.perf_counter()
    text = trafilatura.extract(html) or ""
    print(json.dumps([text, time.perf_counter() - start]), flush=True)
"""
# What a reply has around a page's text: its status line, and all from the remark on what was cut.
_FRAME = re.compile(r"\A[^\n]*\n---\n|\n(?:… [\d.]+ [KM]?B more\b.*|next: [^\n]*)\Z", re.DOTALL)

Result = tuple[str, float]


def converted(sample: Sample) -> Result:
    start = time.perf_counter()
    text = read_html(sample.html, sample.url, "utf-8").markdown.decode()
    return text, time.perf_counter() - start


def opened(string: String, url: str, topic: str) -> Result:
    start = time.perf_counter()
    reply = string.execute(topic, f"/open {url}")
    took = time.perf_counter() - start
    parts = [reply.content] if reply.ok else []
    while parts and parts[-1].rpartition("\n")[2].startswith("next: /more"):
        parts.append(string.execute(topic, "/more").content)
    return "\n".join(_FRAME.sub("", part) for part in parts), took


def measure(pages: list[Sample]) -> dict[str, list[Result]]:
    python = peers.python_peer("trafilatura", "trafilatura==2.4.*") / "python"
    pipe = subprocess.PIPE
    command = [python, "-W", "ignore", "-c", _TRAFILATURA]
    results = defaultdict(list)
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as peer,
        serving({f"/{page.name}": page.html for page in pages}) as url,
        scratch_daemon() as scratch,
        String(root=scratch.root, env={}) as attached,
        String(embedded=True, root=scratch.root.with_name("embedded"), env={}) as embedded,
    ):
        for number, page in enumerate([pages[-1], *pages]):
            print(json.dumps(page.html.decode(errors="replace")), file=peer.stdin, flush=True)
            results["trafilatura"].append(json.loads(peer.stdout.readline()))
            for name, string in (("daemon", attached), ("embedded", embedded)):
                result = opened(string, f"{url}/{page.name}", f"t{number}")
                results[f"String, /open, {name}"].append(result)
            forget_names()
            results["String, conversion"].append(converted(page))
    return {name: found[1:] for name, found in results.items()}


def forget_names() -> None:
    """So that converting a page gains nothing from `/open` having just seen its class names."""
    evidence.cues_of.cache_clear()
    evidence._cues_in.cache_clear()


def main() -> None:
    pages = samples()
    results = measure(pages)
    groups = {"all": (False, True), "held out": (True,), "fitted": (False,)}
    rows = []
    for group, sides in groups.items():
        for name, found in results.items():
            pairs = [pair for pair in zip(pages, found, strict=True) if pair[0].held_out in sides]
            scores = mean(score(text, page.expected) for page, (text, _) in pairs)
            times = [1000 * took for _, (_, took) in pairs]
            figures = [f"{value:.3f}" for value in scores]
            timing = statistics.fmean(times), statistics.median(times)
            rows.append([f"{group} ({len(pairs)})", name, *figures, *timing])
    print_table(["Pages", "Converter", "F1", "Precision", "Recall", "Mean ms", "Median ms"], rows)


if __name__ == "__main__":
    main()
