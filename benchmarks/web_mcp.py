"""An HTML page over MCP, beside `mcp-server-fetch` at its fastest: no Node, no `robots.txt`.

    STRING_CORPUS=… python -m benchmarks.web_mcp

Both fetch the same pages from a loopback server in turn, and show about 8,000 characters of each.
"""

import statistics
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.loopback import serving
from benchmarks.measure import StdioServer, medians_ms, print_table, scratch_daemon
from benchmarks.web_corpus import samples


def page_times(every: int = 20, runs: int = 3) -> list[dict[str, float]]:
    """For each page, `theirs` and `ours` in milliseconds."""
    pages = {f"/{page.name}": page.html for page in samples()[::every] if page.expected}
    program = peers.python_peer("mcp-server-fetch") / "mcp-server-fetch"
    command = [str(program), "--allow-private-ips", "--ignore-robots-txt"]
    with tempfile.TemporaryDirectory() as home, serving(pages) as url, scratch_daemon() as string:
        env = peers.peer_environment(Path(home)) | {"PATH": home}
        with StdioServer(command, env) as fetch, string.mcp() as ours:
            return [
                medians_ms(
                    {
                        "theirs": partial(fetch.call, "fetch", url=url + path, max_length=8000),
                        "ours": partial(
                            ours.call, "string", topic="main", cmd=f"/open {url}{path}"
                        ),
                    },
                    runs=runs,
                    warmup=1,
                )
                for path in pages
            ]


def main() -> None:
    times = page_times()
    theirs, mine = (statistics.median(each[name] for each in times) for name in ("theirs", "ours"))
    ratios = sorted(each["theirs"] / each["ours"] for each in times)
    print_table(
        ["Pages", "mcp-server-fetch, ms", "String, ms", "Median ratio", "Lowest ratio"],
        [[len(times), theirs, mine, statistics.median(ratios), ratios[0]]],
    )


if __name__ == "__main__":
    main()
