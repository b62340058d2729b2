import pytest

for library in ("matplotlib", "openai", "scipy"):
    pytest.importorskip(library, reason="The dependency group `paper` is not installed.")

from benchmarks.paper import residency, staging  # noqa: E402
from benchmarks.paper.catalogue import Task  # noqa: E402
from benchmarks.paper.choices import Choice, Trial  # noqa: E402
from benchmarks.paper.study import Results, share  # noqa: E402


def test_a_run_resumes_after_a_cut_line(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_bytes(b'{"task": 1, "ok": true}\n{"task": 2, "o')
    results = Results(path)
    assert results.once(pytest.fail, task=1)["ok"]
    results.once(lambda: {"ok": False}, task=2)
    assert Results(path).rows == [{"task": 1, "ok": True}, {"task": 2, "ok": False}]


def test_a_share_has_wilsons_interval():
    assert f"{share([True] * 8 + [False] * 2):.0%}" == "80% (49% to 94%)"


def test_each_turn_pays_for_all_before_it(monkeypatch):
    monkeypatch.setattr(residency, "tokens", len)
    trace = residency.Trace(100, [("find", "x" * 50)], "call")
    read = 110 + (110 + 4 + 50) + (110 + 4 + 50 + 4 + 200)
    assert trace.total("r" * 10, 200) == read + 4 + 4 + 30


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("tides", "tides"), ("level", "level")], staging.RIGHT),
        ([("tides", "maps"), ("level", "level")], staging.WRONG_APP),
        ([("tides", "tides"), ("level", "ports")], staging.WRONG_ACTION),
        ([("tides", "maps"), ("level", None)], staging.TOO_LONG),
        ([("tides.level", "tides.ports")], staging.WRONG_ACTION),
        ([("tides.level", "tides-2.level")], staging.WRONG_APP),
    ],
)
def test_the_first_wrong_choice_names_the_outcome(steps, expected):
    answers = {Choice("", "", (), right, ""): answer for right, answer in steps}
    task = Task(1, "", "", "GET /level", "tides", "/tool:tides.level")
    assert staging.outcome(Trial("", 5, task, list(answers)), answers) == expected
