import itertools
import json
import pickle
import string
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from blocks_reference import compute_reference_score
from hypothesis import given
from hypothesis import strategies as st

from evolvent import ga, gp
from evolvent.problems import Ant, BlocksWorld
from evolvent.problems.blocks import search

WORLD = BlocksWorld("UNIVERSAL")
STACKER = "(DU (MS NN) (NOT NN))"
KOZA = f"(EQ (DU (MT CS) (NOT CS)) {STACKER})"
OPTIMAL = f"(EQ (DU (MT CS) (EQ CS TB)) {STACKER})"
WORDS = "AB", "FT", "SWIFT", "UNIVERSAL", "COPYRIGHTABLE", "BANANA", "LETTERS"
TEXTBOOK = {
    "(EQ (MT CS) NN)": 0,
    "(MS TB)": 1,
    "(EQ (MS NN) (EQ (MS NN) (MS NN)))": 4,
    STACKER: 10,
    KOZA: 166,
    OPTIMAL: 166,
}

# Moves and tests that fail are common here, so that loops cycle and reach their limits.
texts = st.recursive(
    st.sampled_from(["CS", "TB", "NN", "(MS NN)", "(MT CS)", "(MS CS)", "(MT NN)"]),
    lambda inner: (
        st.builds("({} {})".format, st.sampled_from(["MS", "MT", "NOT"]), inner)
        | st.builds("({} {} {})".format, st.sampled_from(["DU", "DU", "EQ"]), inner, inner)
    ),
    max_leaves=10,
)


def count_correct(stack, word="UNIVERSAL"):
    return max(n for n in range(len(stack) + 1) if word.endswith(stack[len(stack) - n :]))


@pytest.mark.parametrize(("text", "solved"), TEXTBOOK.items())
def test_textbook_programs(text, solved):
    program = WORLD.parse(text)
    assert str(program) == text
    assert WORLD.score(program).solved == WORLD.fitness(program) == solved
    assert WORLD.fitness(str(program)) == solved
    assert WORLD.score(program).optimal == (text == OPTIMAL)


@pytest.mark.parametrize("word", ["UNIVERSAL", "PLANET", string.ascii_uppercase])
def test_fitness_case_composition(word):
    cases = BlocksWorld(word).cases
    wrong_block_counts = Counter(min(len(case) - count_correct(case, word), 2) for case in cases)
    assert len(set(cases)) == 166
    assert wrong_block_counts == {0: len(word) + 1, 1: len(word) - 1, 2: 166 - 2 * len(word)}
    assert all(len(set(case) & set(word)) == len(case) for case in cases)


def test_random_programs_match_reference():
    programs = WORLD.space.decode(WORLD.space.sample(300, np.random.default_rng(0)))
    cases = WORLD.cases[::9]
    for program in programs:
        score = WORLD.score(program, cases)
        assert (score.solved, score.moves) == compute_reference_score(
            str(program), WORLD.word, cases
        )


@given(texts, texts, st.sampled_from(WORDS))
def test_cycle_skipping_matches_reference(body, condition, word):
    world = BlocksWorld(word)
    text = f"(EQ (DU {body} (MS (NOT {condition}))) {OPTIMAL})"
    cases = world.cases[::11]
    limit = 37 if len(word) == 13 else 25
    score = world.score(text, cases)
    assert (score.solved, score.moves) == compute_reference_score(text, word, cases, limit)


@given(texts, st.sampled_from(WORLD.cases))
def test_trace_matches_score(text, stack):
    trace = WORLD.run(text, stack)
    score = WORLD.score(text, [stack])
    assert (trace.solved, len(trace.moves)) == (score.solved, score.moves)
    assert trace.positions[0].stack == stack
    assert all(sorted(p.stack + p.table) == sorted(WORLD.word) for p in trace.positions)


def test_loop_and_total_iteration_limits():
    cycle = "(DU (EQ (MS NN) (MT CS)) (MS CS))"
    assert WORLD.score(cycle, [""]).moves == 2 * 25
    # Each outer iteration costs 1 + 25 iterations, so the fourth has 21 left for its inner loop.
    assert WORLD.score(f"(DU {cycle} (MS CS))", [""]).moves == 2 * (3 * 25 + 21)


@pytest.mark.parametrize("pattern", ["(DU {} (MS CS))", "(DU (MS CS) (MS {}))"])
def test_deeply_nested_loop_termination(pattern):
    text = "(EQ (MS NN) (MT CS))"
    for _ in range(48):
        text = pattern.format(text)
    assert (
        len(WORLD.run(text, "UAL").moves) == compute_reference_score(text, WORLD.word, ["UAL"])[1]
    )


def test_exhaustive_verification():
    proof = WORLD.verify(OPTIMAL)
    assert (proof.solved, proof.total, proof.exhaustive) == (986_410, 986_410, True)
    assert proof.optimal
    assert proof.counterexample is proof.detour is None


@pytest.mark.parametrize("text", TEXTBOOK)
def test_verification_matches_reference(text):
    starts = ["".join(s) for n in range(6) for s in itertools.permutations("SWIFT", n)]
    world = BlocksWorld("SWIFT")
    proof = world.verify(text)
    assert (proof.solved, proof.moves) == compute_reference_score(text, "SWIFT", starts)
    assert proof.fewest_moves == sum(len(s) + 5 - 2 * count_correct(s, "SWIFT") for s in starts)
    assert (proof.counterexample is None) == proof.perfect
    if not proof.perfect:
        assert not world.run(text, proof.counterexample).solved
    if text == KOZA:
        assert len(world.run(text, proof.detour).moves) > len(
            world.run(OPTIMAL, proof.detour).moves
        )


def test_sampled_verification_of_longest_word():
    proof = BlocksWorld(string.ascii_lowercase).verify(OPTIMAL)
    assert (proof.total, proof.exhaustive, proof.optimal) == (200_000, False, True)


@pytest.mark.parametrize(
    ("word", "message"),
    [("", "string of letters"), ("R2D", "'2'"), ("A" * 27, "at most 26")],
)
def test_invalid_word_error(word, message):
    with pytest.raises(ValueError, match=message):
        BlocksWorld(word)


@pytest.mark.parametrize(("stack", "message"), [("SAX", "'X'"), ("SASL", "repeats S")])
def test_invalid_stack_error(stack, message):
    with pytest.raises(ValueError, match=message):
        WORLD.run(STACKER, stack)


def test_parsing_ignores_case_and_search_limits():
    assert WORLD.parse(STACKER.lower()) == WORLD.parse(STACKER)
    wide = "NN"
    for _ in range(10):
        wide = f"(EQ {wide} {wide})"
    assert WORLD.score(f"(EQ {wide} {'(NOT ' * 80}{KOZA}{')' * 81}").solved == 166
    assert WORLD.score(pickle.loads(pickle.dumps(WORLD.parse(KOZA)))).solved == 166


@pytest.mark.parametrize("word", ["A", "TF", "PLANET", "AAA", "BANANA"])
def test_evolve_finds_optimal_program(word):
    evolution = BlocksWorld(word).evolve(seed=0)
    assert evolution.proof.optimal
    assert (
        compute_reference_score(str(evolution.best), word, BlocksWorld(word).cases)[0]
        == evolution.score.total
    )


def test_counterexample_addition():
    # With only correct stacks as cases, a program never has to remove a block.
    evolution = BlocksWorld("SWIFT", cases=["", "T", "IFT"]).evolve(seed=0, initial=[STACKER])
    assert evolution.counterexamples
    assert evolution.proof.perfect


def test_koza_settings_stop_at_first_solution():
    evolution = WORLD.evolve(seed=0, koza=True, initial=[KOZA])
    assert (evolution.generations, evolution.evaluations, evolution.fitness) == (0, 300, 166)


def test_checkpoint_resume_matches_unbroken_run(tmp_path, monkeypatch):
    world = BlocksWorld("SWIFT")
    options = {"seed": 1, "population": 6, "generations": 150}
    unbroken = world.evolve(**options)
    assert unbroken.last_round.generations < unbroken.generations
    calls = itertools.count()
    evaluate = search.StackingFitness.__call__

    def raise_or_evaluate(self, programs):
        if next(calls) in (20, 90):
            raise KeyboardInterrupt
        return evaluate(self, programs)

    monkeypatch.setattr(search.StackingFitness, "__call__", raise_or_evaluate)
    for _ in range(2):
        with pytest.raises(ga.Interrupted) as stop:
            world.evolve(checkpoint=tmp_path / "run.npz", **options)
        assert isinstance(stop.value.result.best, gp.Program)
    resumed = world.evolve(checkpoint=tmp_path / "run.npz", **options)
    assert resumed == unbroken and resumed.history.equals(unbroken.history)
    assert unbroken.history["generation"].tolist() == list(range(unbroken.generations + 1))
    with pytest.raises(ValueError, match="seed was 1, not 2"):
        world.evolve(checkpoint=tmp_path / "run.npz", **options | {"seed": 2})
    with pytest.raises(ValueError, match="another search"):
        BlocksWorld("SWORD").evolve(checkpoint=tmp_path / "run.npz", **options)


def test_second_process_uses_disk_cache_without_pandas():
    WORLD.score(KOZA)
    Ant().error(Ant.space.parse("MOVE"))
    script = f"""
import json, sys
from numba.core import event
from evolvent.problems import Ant, BlocksWorld
with event.install_recorder("numba:compile") as compiles:
    Ant().error(Ant.space.parse("LEFT"))
    solved = BlocksWorld("PLANET").score("{KOZA}").solved
print(json.dumps([solved, len(compiles.buffer), "sklearn" in sys.modules, "pandas" in sys.modules]))
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert json.loads(process.stdout) == [166, 0, False, False]
