import functools
import json

import pytest

from evolvent.problems.blocks import search

STACKER = "(DU (MS NN) (NOT NN))"


@pytest.fixture
def blocks(evolvent):
    return functools.partial(evolvent, "blocks")


def test_run_output(blocks, tmp_path):
    code, out, _ = blocks("run", STACKER, "--stack", "iversal", "--animation", tmp_path / "run.gif")
    rows = [line.split() for line in out.splitlines()]
    assert code == 0
    assert rows[1] == ["start", "IVERSAL", "I", "I", "N", "N", "U"]
    assert rows[2] == ["1", "N", "to", "stack", "NIVERSAL", "N", "N", "U", "U"]
    assert rows[3][-5:] == ["UNIVERSAL", "U", "U", "-", "-"]
    assert out.endswith("Solved in 2 moves.\n")
    assert (tmp_path / "run.gif").read_bytes().startswith(b"GIF")


def test_check_counterexample_reproduction(blocks):
    report = json.loads(blocks("check", STACKER, "--word", "SWIFT", "--json")[1])
    assert (report["starts"]["solved"], report["starts"]["total"]) == (6, 326)
    stack = report["starts"]["counterexample"]
    assert f'--stack "{stack}"' in blocks("check", STACKER, "--word", "SWIFT")[1]
    assert "Not solved" in blocks("run", STACKER, "--word", "SWIFT", "--stack", stack)[1]


def test_evolve_output_passes_check(blocks):
    code, out, _ = blocks("evolve", "--word", "CAT", "--seed", 1)
    assert code == 0
    assert "16 of the 16 possible" in blocks("check", out.splitlines()[0], "--word", "CAT")[1]


def test_interrupt_prints_best_program(blocks, monkeypatch):
    evaluate = search.StackingFitness.__call__

    def raise_or_evaluate(self, programs):
        if self.cache:
            raise KeyboardInterrupt
        return evaluate(self, programs)

    monkeypatch.setattr(search.StackingFitness, "__call__", raise_or_evaluate)
    code, out, _ = blocks("evolve", "--word", "SWIFT", "--json")
    assert (code, json.loads(out)["generations"]) == (130, 0)


def test_syntax_error_caret(blocks):
    message, text, caret = blocks("check", "(DU (MS NM) (NOT NN))").err.splitlines()
    assert message.startswith("Error: At character 9: 'NM' is not a primitive.")
    assert text[caret.index("^") :].startswith("NM")


def test_trace_output_after_animation_failure(blocks):
    code, out, err = blocks("run", STACKER, "--animation", "run.mp4")
    assert code == 1 and "run.mp4" in err and out.endswith("Solved in 9 moves.\n")


def test_watch_output(blocks):
    limits = ("--population", 20, "--generations", 3)
    options = ("evolve", "--word", "SWIFT", "--koza", *limits, "--watch")
    report = json.loads(blocks(*options, "--json").out)
    summaries = report["best_of_generation"]
    assert [summary["generation"] for summary in summaries] == list(
        range(report["generations"] + 1)
    )
    assert max(summary["solved"] for summary in summaries) == report["cases"]["solved"]
    for line, summary in zip(blocks(*options).out.splitlines()[1:], summaries, strict=False):
        assert int(line.split()[1]) == summary["solved"] and summary["program"][:30] in line
