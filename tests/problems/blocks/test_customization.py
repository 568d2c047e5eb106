"""Custom primitives, cases and search options, and traces of a run."""

import itertools
import pickle

import numpy as np
import pytest
from blocks_reference import compute_reference_score
from PIL import Image

from evolvent import ga, gp
from evolvent.gp.drawing import ACTIVE_COLOR, collapse_tree
from evolvent.problems import BlocksWorld
from evolvent.problems.blocks import CS, DU, MS, MT, NN, NOT, TB, F, take_turn

WORLD = BlocksWorld("SWIFT")
STACKER = "(DU (MS NN) (NOT NN))"
OPTIMAL = f"(EQ (DU (MT CS) (EQ CS TB)) {STACKER})"


def is_correct(world) -> bool:
    return CS(world) == TB(world)


def POP(world):
    return MT(world, CS(world))


def LATER(x):
    return x + 2


CUSTOM_PRIMITIVES = [*WORLD.space.primitives, is_correct, POP, LATER]


@pytest.mark.parametrize("word", ["BANANA", "AAB", "LEVEL"])
def test_repeated_letters(word):
    stacks = {"".join(s) for n in range(len(word) + 1) for s in itertools.permutations(word, n)}
    world = BlocksWorld(word)
    proof = world.verify(OPTIMAL)
    assert proof.optimal and proof.total == proof.possible == len(stacks)
    assert len(set(world.cases) & stacks) == len(world.cases) == min(166, len(stacks))
    correct_counts = [
        max(n for n in range(len(s) + 1) if word.endswith(s[len(s) - n :])) for s in stacks
    ]
    assert proof.moves == sum(map(len, stacks)) + len(word) * len(stacks) - 2 * sum(correct_counts)
    assert world.verify(STACKER).moves == compute_reference_score(STACKER, word, stacks)[1]


def test_custom_primitive_in_all_methods():
    world = BlocksWorld("LETTERS", primitives=CUSTOM_PRIMITIVES)
    program = world.parse(f"(EQ (DU pop IS_CORRECT) {STACKER})")
    assert str(program) == f"(EQ (DU POP is_correct) {STACKER})"
    assert world.score(program) == world.score(OPTIMAL) and world.verify(program).optimal
    assert world.run(program, "TS").moves[:2] == ["T to table", "R to stack"]
    assert BlocksWorld("LETTERS").score(program).optimal
    assert world.evolve(seed=0, population=100).proof.optimal


def test_custom_primitive_exception():
    def SECOND(x):
        return (F, F)[x]

    with pytest.raises(IndexError):
        BlocksWorld("CAT", primitives=[CS, SECOND]).score("(SECOND CS)")


def test_interchangeable_blocks_with_same_letter():
    trace = BlocksWorld("BANANA", primitives=CUSTOM_PRIMITIVES).run(
        f"(EQ (MS (LATER NN)) {STACKER})"
    )
    assert trace.positions[1][:3] == ("A", "AABNN", 1) and trace.solved


def test_custom_primitives_compiled_match_python():
    world = BlocksWorld("BANANA", primitives=CUSTOM_PRIMITIVES, cases=["", "BA", "NAAN", "ABNANA"])
    for program in world.space.decode(world.space.sample(60, np.random.default_rng(0))):
        traces = [world.run(program, case) for case in world.cases]
        score = world.score(program)
        assert score.solved == sum(trace.solved for trace in traces)
        assert score.moves == sum(len(trace.moves) for trace in traces)


def test_removed_primitive_rejection():
    world = BlocksWorld("SWIFT", primitives=[NN, MS, NOT, DU])
    assert world.run(STACKER).solved
    with pytest.raises(gp.ProgramError, match="'MT' is not a primitive"):
        world.parse("(MT NN)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"primitives": [NN, MS, "x"]}, "must be functions"),
        ({"cases": []}, "at least one stack"),
        ({"cases": "IFT"}, "list of stacks"),
        ({"cases": [F]}, "must be a string"),
    ],
)
def test_invalid_world_rejection(options, message):
    with pytest.raises(ValueError, match=message):
        BlocksWorld("SWIFT", **options)


def test_custom_case_errors():
    world = BlocksWorld("SWIFT", cases=["", "ft", "TF"])
    assert world.cases == ["", "FT", "TF"] and world.errors(STACKER).tolist() == [0, 0, 1]
    assert BlocksWorld("SWIFT", cases=["SWIFT"]).evolve(seed=0, population=200).proof.perfect


@pytest.mark.parametrize(
    "options",
    [
        {"select": ga.Lexicase()},
        {"select": ga.Lexicase(), "koza": True},
        {"islands": 2, "population": 40},
        {"grid": 5},
        {"constraints": lambda programs: programs.sizes[:, None] - 12},
        {"mutate": None, "elite": 3, "seed": np.random.default_rng(0)},
    ],
)
def test_evolve_with_search_options(options):
    evolution = WORLD.evolve(**{"seed": 0, "generations": 3} | options)
    assert evolution.fitness == int(evolution.history["best_ever"].iloc[-1].clip(max=166))
    assert len(ga.plot_fitness(evolution).lines[0].get_xdata()) == evolution.generations + 1
    assert pickle.loads(pickle.dumps(evolution)) == evolution
    assert list(evolution.history) == list(evolution.last_round.history)


def test_budgets_and_callback_span_rounds():
    # No primitive removes a block, so every round stagnates.
    world = BlocksWorld("SWIFT", primitives=[NN, MS, NOT, DU])
    generations = []
    options = {"seed": 0, "population": 10}
    evolution = world.evolve(
        callback=lambda interim: generations.append(interim.generations), **options, generations=100
    )
    assert generations == list(range(101)) and evolution.last_round.generations < 100
    assert 590 <= world.evolve(evaluations=600, **options).evaluations <= 610
    assert world.evolve(patience=3, **options).stopped_by == "patience"
    assert (
        world.evolve(callback=lambda interim: interim.generations == 70, **options).generations
        == 70
    )
    with pytest.raises(TypeError, match="Did you mean 'population'"):
        world.evolve(populaton=5)


def test_trace_sensors_and_active_nodes():
    positions = WORLD.run(OPTIMAL, "SIFT").positions
    assert [position[3:] for position in positions] == [
        ("S", "I", "W", None),
        ("I", "I", "W", 2),
        ("W", "W", "S", 8),
        ("S", "S", None, 8),
    ]


def test_tree_collapse_around_active_node():
    text = "NN"
    for _ in range(7):
        text = f"(EQ {text} {text})"
    program = WORLD.parse(text)
    labels, sizes, highlights = collapse_tree(
        program.labels, program.nodes["size"].tolist(), 21, active_node=254
    )
    hidden = sum(int(label.partition("+")[2] or 0) for label in labels)
    assert (highlights, labels[20], sizes[0], hidden) == ({20: ACTIVE_COLOR}, "NN", 21, 255 - 21)
    assert program.draw(most=3) == "EQ\n├── EQ +126\n└── EQ +126"
    assert WORLD.parse(OPTIMAL).draw(most=21) == WORLD.parse(OPTIMAL).draw()


def test_animation_highlights_active_node(tmp_path):
    WORLD.run(OPTIMAL, "SIFT").save(tmp_path / "run.gif")
    highlight_xs = []
    color = list(bytes.fromhex(ACTIVE_COLOR[1:]))
    with Image.open(tmp_path / "run.gif") as image:
        for frame in range(image.n_frames):
            image.seek(frame)
            is_active = np.isclose(np.asarray(image.convert("RGB"), int), color, atol=8).all(axis=2)
            highlight_xs.append(np.nonzero(is_active)[1].mean() if is_active.any() else None)
    assert len(highlight_xs) == 4 and highlight_xs[0] is None
    assert highlight_xs[1] + 50 < highlight_xs[2] == pytest.approx(highlight_xs[3])


def test_nested_custom_loops_share_iteration_limit():
    @gp.lazy
    def FOREVER(world, step):
        while take_turn(world):
            step()
        return True

    world = BlocksWorld("SWIFT", primitives=[CS, NN, MS, MT, FOREVER])
    nested = "(FOREVER " * 9 + "(MT (MS (MT CS)))" + ")" * 9
    assert len(world.run(nested, "SWIFT").moves) == 5
    assert world.run("(FOREVER (FOREVER (MS NN)))").solved


@gp.lazy
def WHILE(condition, body):
    while condition():
        body()
    return True


def FILL(world):
    while NN(world):
        MS(world, NN(world))
    return True


def TRUE():
    return True


def test_loops_without_take_turn():
    primitives = [*WORLD.space.primitives, WHILE, FILL, TRUE]
    world = BlocksWorld("SWIFT", primitives=primitives, cases=["", "S"])
    for endless in ["FILL", "(WHILE NN (MS NN))"]:
        score = world.score(endless)
        assert (score.solved, score.limited) == (1, 1)
        assert world.run(endless, "").solved and not world.run(endless, "").aborted
        assert world.run(endless, "S").aborted and world.run(endless, "S").limits == (1,)
    for leaf in ("CS", "TRUE"):
        never_ending = f"(EQ {STACKER} (WHILE {leaf} {leaf}))"
        assert world.score(never_ending).solved == 0 and world.run(never_ending).aborted
    assert world.evolve(seed=0, generations=3, population=100).generations == 3


def test_iteration_limit_in_scores_and_traces():
    endless = "(DU (MS NN) (MT (DU (MT CS) (EQ CS TB))))"
    proof = WORLD.verify(endless)
    assert proof.optimal and proof.limited == proof.total
    assert WORLD.run(endless, "FT").limits == (3,)
    assert WORLD.verify(OPTIMAL).limited == 0 and WORLD.run(OPTIMAL, "FT").limits == ()


@pytest.mark.parametrize("seed", range(3))
def test_winner_that_ends_by_own_test(seed):
    proof = WORLD.evolve(seed=seed).proof
    assert proof.optimal and proof.limited == 0
