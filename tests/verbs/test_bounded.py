"""No reply exceeds the budget, and following the addresses recovers everything."""

import json
import random
import re

import pytest

from string_runtime.sfmd.values import parse_json
from tests.view.notation import read_back, readable

SEEDS = range(16)
MARK = re.compile(r"w\d+w")


class Writer:
    """Random content in which every word occurs once, so that a loss or a repeat shows."""

    def __init__(self, seed):
        self.random, self.count = random.Random(seed), 0
        self.budget = self.random.choice([500, 700, 2000, 8000])

    def word(self):
        self.count += 1
        return f"w{self.count}w" + self.random.choice(["", "", "é", "😀"])

    def words(self, most=12):
        return " ".join(self.word() for _ in self.some(most))

    def some(self, most):
        return range(self.random.randint(1, self.random.choice([1 + most // 8, most])))

    def lines(self, line):
        return "\n".join(line() for _ in self.some(60))

    def block(self):
        blocks = [
            lambda: f"{'#' * self.random.randint(1, 4)} {self.word()}",
            lambda: self.words(400),
            lambda: self.lines(lambda: f"{'  ' * self.random.randint(0, 1)}- {self.words()}"),
            lambda: self.lines(lambda: f"> {self.words()}"),
            lambda: f"```py\n{self.lines(self.words)}\n```",
            lambda: "|a|b|\n|-|-|\n" + self.lines(lambda: f"|{self.word()}|{self.words()}|"),
            lambda: f"next: {self.word()} </𝒞>",
        ]
        return self.random.choice(blocks)()

    def document(self):
        return "\n\n".join(self.block() for _ in range(self.random.randint(3, 25))) + "\n"

    def value(self, depth):
        kinds = [self.words, lambda: self.random.randrange(10**25), lambda: None]
        kinds.append(lambda: f"https://x.example/{self.random.random()}")
        if depth:
            kinds += [
                lambda: [self.value(depth - 1) for _ in self.some(5)],
                lambda: {self.word(): self.value(depth - 1) for _ in self.some(5)},
                lambda: [{key: self.value(depth // 3) for key in "abc"} for _ in self.some(40)],
            ] * 2
        return self.random.choice(kinds)()


async def pages(agent, command, budget):
    """Each reply to `command` and then to `/more`, for as long as that is offered."""
    await agent.ok(f"/set {{_view_chars}} = {budget}")
    replies = []
    while command:
        replies.append(content := await agent.ok(command))
        assert len(content) <= budget
        assert len(re.findall(r"(?m)^next:", content)) == 1
        assert "</𝒞>" not in content
        command = "/more" if "/more" in content.rpartition("\nnext: ")[2] else ""
    return replies


def without_outline(reply):
    return re.split(r"\n… [\d.]+ [KM]?B more(?! …)", reply)[0]


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_document_comes_whole_and_in_order(agent, seed):
    writer = Writer(seed)
    agent.write("doc.md", document := writer.document())
    replies = await pages(agent, "/open doc.md", writer.budget)
    texts = list(map(without_outline, replies))
    assert MARK.findall(" ".join(texts)) == MARK.findall(document)
    for text in texts:
        assert len(re.findall(r"(?m)^```", text)) % 2 == 0
        assert bool(re.search(r"(?m)^\|w", text)) <= ("|a|b|\n|-|-|\n" in text)


@pytest.mark.parametrize("seed", SEEDS[:6])
async def test_the_middle_of_long_output_can_be_had(agent, seed):
    writer = Writer(seed)
    agent.write("log", log := writer.document())
    replies = await pages(agent, "/exec cat log", writer.budget)
    words = MARK.findall(log)
    assert {words[0], words[-1]} <= set(MARK.findall(replies[0]))
    assert sorted(MARK.findall(" ".join(replies))) == sorted(words)


@pytest.mark.parametrize("seed", SEEDS)
async def test_json_comes_whole_and_is_held_exactly(agent, server, seed):
    writer = Writer(seed)
    data = json.dumps({key: writer.value(3) for key in "wxyz"}, ensure_ascii=False)
    url = server.route("/data", data, type="application/json")
    await agent.install("api", f"```act.get\nGET {url}\n```")
    replies = await pages(agent, "/tool:api.get", writer.budget)
    wanted = re.compile(r"w\d+w|(?<![.\d])\d{20,}")
    seen = set(wanted.findall(" ".join(replies)))
    assert set(wanted.findall(json.dumps(readable(parse_json(data))))) <= seen
    if held := re.search(r"@out-\d+", replies[0]):
        await agent.ok(f"/open {held[0]} > raw.json")
        assert (agent.workspace / "raw.json").read_bytes() == data.encode()


async def test_each_page_of_a_table_reads_on_its_own(agent, server):
    records = [{"id": number, "title": f"Row {number}"} for number in range(300)]
    replies = await pages(agent, f"/open {server.route('/data', records)}", 1000)
    found = []
    for reply in replies:
        lines = [line for line in reply.split("\n") if line.startswith("|")]
        found += read_back("\n".join([f"({len(lines) - 2} rows)", *lines]))
    assert found == parse_json(json.dumps(records))


@pytest.mark.parametrize("levels", ["##", "#", "# ## ### ### ### ###"])
async def test_any_section_of_a_large_file_is_three_short_replies_away(agent, levels):
    marks = levels.split()
    sections = (
        f"{marks[n % len(marks)]} Topic {n}\n\n{'Tides turn. ' * 50}End {n}." for n in range(8000)
    )
    agent.write("big.md", "\n\n".join(sections))
    replies = [await agent.ok("/open big.md"), await agent.ok("/grep 'Topic 7655'")]
    replies.append(await agent.ok(replies[-1].rpartition("next: ")[2]))
    assert "End 7655." in replies[-1]
    assert len("".join(replies)) < 10_000


async def test_thirty_issues_are_listed_and_twelve_labelled_in_two_calls(agent, corpus):
    repository = {"nameWithOwner": "acme/tides"}
    issues = [
        {"repository": repository, "number": 100 + n, "title": f"Bug {n}", "state": "open"}
        | {"updatedAt": "2026-01-02T03:04:05Z", "url": f"https://x.example/{n}"}
        for n in range(1, 31)
    ]
    listing, log = agent.write("issues.json", json.dumps(issues)), agent.workspace / "gh.log"
    script = f'#!/bin/sh\nif [ "$1" = search ]; then cat {listing}; else echo "$@" >> {log}; fi\n'
    (gh := agent.write("bin/gh", script)).chmod(0o755)
    agent.env["PATH"] = f"{gh.parent}:{agent.env['PATH']}"
    await agent.ok(f"/install {corpus}/apps/gh-issue")
    await agent.ok("/set $REPO = acme/tides", "app:gh-issue")

    names = re.findall(r"@issue-\d+", await agent.ok("/act.repo --limit 30", "app:gh-issue"))
    assert len(names) == 30
    await agent.ok("\n".join(f"/act.label {name} bug" for name in names[:12]), "app:gh-issue")
    assert log.read_text("utf-8").splitlines() == [
        f"issue edit {100 + n} --repo acme/tides --add-label bug" for n in range(1, 13)
    ]
