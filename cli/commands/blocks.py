"""`evolvent blocks`: evolve, run and check programs for Koza's blocks world."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..options import Checkpoint, Json, Seed
from ..output import INTERRUPTED_EXIT_CODE, get_output_width, print_json, print_note
from ..paths import check_outputs

if TYPE_CHECKING:
    from evolvent.gp import Program
    from evolvent.problems.blocks import BlocksWorld, Evolution, Proof, Score, Trace

blocks = typer.Typer(
    help="Evolve, run and check programs that stack blocks to spell a word.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Word = Annotated[str, typer.Option(help="The goal word: up to 26 letters.")]
ProgramText = Annotated[
    str,
    typer.Argument(
        metavar="PROGRAM",
        help="An S-expression of CS, TB, NN, MS, MT, EQ, NOT and DU, such as "
        '"(DU (MS NN) (NOT NN))".',
    ),
]
ERROR_CONTEXT_WIDTH = 35
MAX_DRAWN_NODES = 40
MIN_PROGRAM_WIDTH = 60
"""At least this many characters of a long program are shown, however narrow the terminal."""


@blocks.command("evolve")
def evolve_program(
    word: Word = "UNIVERSAL",
    seed: Seed = 0,
    koza: Annotated[bool, typer.Option("--koza", help="Use Koza's original settings.")] = False,
    population: Annotated[
        int | None, typer.Option(min=1, help="Population size: 500, or 300 with --koza.")
    ] = None,
    generations: Annotated[
        int | None, typer.Option(min=0, help="Maximum over all rounds: 1,000, or 50 with --koza.")
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Show the best program of each generation.")
    ] = False,
    checkpoint: Checkpoint = None,
    as_json: Json = False,
) -> None:
    """Evolve a program that spells the word from every start state.

    Among correct programs, it minimizes the moves, and then the nodes. Ctrl-C prints the best
    program so far.
    """
    from evolvent import ga
    from evolvent.problems.blocks import BlocksWorld

    check_outputs({"--checkpoint": checkpoint}, [])
    world = BlocksWorld(word)
    is_interrupted = False
    summaries: list[dict[str, Any]] = []

    def record_generation(interim: Any) -> None:
        summaries.append(_summarize_generation(world, interim))
        if not as_json:
            if len(summaries) == 1:
                print("generation  solved   moves  nodes  best program")
            _print_generation(**summaries[-1])

    evolution: Any
    try:
        evolution = world.evolve(
            seed=seed,
            koza=koza,
            population=population,
            generations=generations,
            checkpoint=checkpoint,
            progress=not watch,
            callback=record_generation if watch else None,
        )
    except ga.Interrupted as interruption:
        evolution = interruption.result
        is_interrupted = True
        print_note("Interrupted. This is the best program so far.")
    if as_json:
        report = _build_report(world, evolution.best, evolution.score, evolution.proof)
        report["generations"] = evolution.generations
        report["evaluations"] = evolution.evaluations
        if watch:
            report["best_of_generation"] = summaries
        print_json(report)
    else:
        if summaries:
            print()
        _print_evolution(evolution)
    if is_interrupted:
        raise typer.Exit(INTERRUPTED_EXIT_CODE)


@blocks.command("run")
def run_program(
    program: ProgramText,
    stack: Annotated[
        str, typer.Option(help="The initial stack, from the top down. By default, it is empty.")
    ] = "",
    word: Word = "UNIVERSAL",
    animation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the run as a .gif.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show the stack, the table, and the values of CS, TB and NN after each move."""
    from evolvent.problems.blocks import BlocksWorld

    check_outputs({"--animation": animation}, [])
    world = BlocksWorld(word)
    trace = world.run(_parse_program(program, world), stack)
    try:
        if animation:
            trace.save(animation)
    finally:  # Print the trace even if saving fails. Saving first protects it from a closed pipe.
        if as_json:
            positions = [position._asdict() for position in trace.positions]
            report = {"solved": trace.solved, "moves": trace.moves, "positions": positions}
            print_json(report | {"limits": trace.limits})
        else:
            _print_trace(trace)


@blocks.command("check")
def check_program(program: ProgramText, word: Word = "UNIVERSAL", as_json: Json = False) -> None:
    """Verify a program on every start state, or on a sample if there are over a million."""
    from evolvent.problems.blocks import BlocksWorld

    world = BlocksWorld(word)
    parsed = _parse_program(program, world)
    score = world.score(parsed)
    proof = world.verify(parsed)
    if as_json:
        print_json(_build_report(world, parsed, score, proof))
    else:
        print(_format_summary(score, proof))


def _summarize_generation(world: BlocksWorld, evolution: Evolution) -> dict[str, Any]:
    """Describe the smallest of the fittest programs in the current generation."""
    fitnesses = evolution.fitnesses
    fittest_indices = (fitnesses == fitnesses.max()).nonzero()[0]
    best = min(evolution.population[fittest_indices], key=len)
    score = world.score(best)
    return {
        "generation": evolution.generations,
        "solved": score.solved,
        "moves": score.moves,
        "nodes": len(best),
        "program": str(best),
    }


def _print_generation(generation: int, solved: int, moves: int, nodes: int, program: str) -> None:
    prefix = f"{generation:>10}  {solved:>6}  {moves:>6,}  {nodes:>5,}  "
    width = max(get_output_width() - len(prefix), MIN_PROGRAM_WIDTH)
    if len(program) > width:
        program = f"{program[: width - 1]}…"
    print(prefix + program, flush=True)


def _print_evolution(evolution: Evolution) -> None:
    program = evolution.best
    print(f"{program}\n\n{program.draw(most=MAX_DRAWN_NODES)}\n", flush=True)
    nodes = _format_count(len(program), "node")
    generations = _format_count(evolution.generations, "generation")
    evaluations = _format_count(evolution.evaluations, "fitness evaluation")
    print(f"{nodes}, after {generations} and {evaluations}.")
    print(_format_summary(evolution.score, evolution.proof))


def _print_trace(trace: Trace) -> None:
    heading = "stack (top first)"
    stack_width = max(len(heading), len(trace.word))
    index_width = len(str(len(trace.moves)))
    print(f"{'':{index_width}}  {'move':10}  {heading:>{stack_width}}  CS  TB  NN  table")
    steps = zip(["start", *trace.moves], trace.positions, strict=True)
    for index, (move, position) in enumerate(steps):
        stack = (position.stack or "-").rjust(stack_width)
        sensors = "   ".join(letter or "-" for letter in (position.cs, position.tb, position.nn))
        table = " ".join(position.table) or "-"
        print(f"{index or '':>{index_width}}  {move:10}  {stack}  {sensors}   {table}")
        if index in trace.limits:
            print(f"{'':{index_width}}  (a loop ends at its iteration limit, not by its own test)")
    moves = _format_count(len(trace.moves), "move")
    print(f"\nSolved in {moves}." if trace.solved else f"\nNot solved after {moves}.")


def _format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _parse_program(text: str, world: BlocksWorld) -> Program:
    """Return the program, or raise `ValueError` with a caret under the syntax error."""
    from evolvent.gp import ProgramError

    try:
        return world.parse(text)
    except ProgramError as error:
        start = max(error.position - 1 - ERROR_CONTEXT_WIDTH, 0)
        excerpt = text[start : start + 2 * ERROR_CONTEXT_WIDTH]
        excerpt = "".join(c if c.isprintable() else " " for c in excerpt)
        caret = "^".rjust(error.position - start)
        context = f"\n  {excerpt}\n  {caret}" if text.strip() else ""
        raise ValueError(f"{error}{context}") from None


def _build_report(
    world: BlocksWorld, program: Program, score: Score, proof: Proof
) -> dict[str, Any]:
    return {
        "word": world.word,
        "program": str(program),
        "nodes": len(program),
        "cases": asdict(score),
        "starts": asdict(proof),
    }


def _format_summary(score: Score, proof: Proof) -> str:
    if proof.exhaustive:
        starts = "possible start states"
    else:
        starts = f"start states sampled from {proof.possible:.3g}"
    lines = [
        f"Solves {score.solved:,} of the {score.total:,} cases, and "
        f"{proof.solved:,} of the {proof.total:,} {starts}."
    ]
    if proof.counterexample is not None:
        lines.append(f'It fails from --stack "{proof.counterexample}".')
    elif proof.detour is not None:
        lines.append(
            f"It makes {proof.moves:,} moves in total, and the minimum is {proof.fewest_moves:,}. "
            f'It is suboptimal from --stack "{proof.detour}".'
        )
    else:
        lines.append("It makes the minimum number of moves from each.")
    if proof.limited:
        lines.append(f"From {proof.limited:,} start states, only the iteration limit ends a loop.")
    return "\n".join(lines)
