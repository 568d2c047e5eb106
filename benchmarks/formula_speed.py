"""Compare the tree evaluation speed of the regressor's kernel with Operon's, on one thread.

python benchmarks/formula_speed.py
"""

import time

import numpy as np
import pyoperon

from evolvent import gp
from evolvent.gp.symbolic.formula.symbols import (
    DEFAULT_FUNCTIONS,
    fold,
    make_symbols,
    resolve_primitives,
)
from evolvent.gp.symbolic.search.regression_data import RegressionData
from evolvent.gp.symbolic.search.scoring import Scorer


def main():
    """Time both on the same random trees and 10,000 rows. Evolvent also computes the error."""
    rng = np.random.default_rng(0)
    table = rng.uniform(1, 5, (10_000, 11))
    data = RegressionData(
        table[:, :-1], table[:, -1], np.full(len(table), 1 / len(table)), len(table)
    )
    dataset = pyoperon.Dataset(np.asfortranarray(np.column_stack([data.X, data.y])))
    variables = sorted(dataset.Variables, key=lambda variable: variable.Index)
    row_range = pyoperon.Range(0, len(table))
    for label, functions in ("arithmetic", DEFAULT_FUNCTIONS[:4]), ("more", DEFAULT_FUNCTIONS[:11]):
        symbols = make_symbols(resolve_primitives(functions), 10)
        space = gp.Trees(symbols, max_size=50, initial_depth=(3, 6))
        scorer = Scorer(symbols, data, space.max_size)
        trees = space.sample(20_000, rng)
        # Evolvent stops evaluating a tree at its first NaN, so only finite trees are timed.
        trees = trees[np.flatnonzero(trees.lengths >= 10)]
        trees = trees[np.flatnonzero(scorer.compute_errors(trees) < np.inf)[:500]]
        operon_trees = [_convert_to_operon(program, variables) for program in space.decode(trees)]
        dispatch = pyoperon.DispatchTable()
        values = [pyoperon.Evaluate(dispatch, tree, dataset, row_range) for tree in operon_trees]
        operon_errors = list(map(data.compute_error, values))
        agreement = np.isclose(operon_errors, scorer.compute_errors(trees), rtol=1e-2).mean()
        out = np.empty(len(operon_trees) * len(table), np.float32)
        seconds = {  # EvaluateTrees is the fastest of Operon's three entry points.
            "Evolvent": _measure_min_seconds(scorer.compute_errors, trees),
            "Operon": _measure_min_seconds(
                pyoperon.EvaluateTrees, operon_trees, dataset, row_range, out, 1
            ),
        }
        mean_size = trees.lengths.mean()
        print(f"{label}: {len(trees)} trees of {mean_size:.0f} nodes, {agreement:.0%} agree")
        for name, elapsed in seconds.items():
            print(f"  {name}: {len(trees.data) * len(table) / elapsed / 1e9:.1f} billion nodes/s")


def _convert_to_operon(program, variables):
    def convert_variable(index):
        node = pyoperon.Node.Variable(1.0)
        node.HashValue = variables[index].Hash
        return [node]

    def convert_call(primitive, children):
        # Operon's trees are in postfix order, with the first argument last.
        descendants = [node for child in reversed(children) for node in child]
        return [*descendants, getattr(pyoperon.Node, primitive.name.capitalize())()]

    nodes = fold(
        program, lambda value: [pyoperon.Node.Constant(value)], convert_variable, convert_call
    )
    return pyoperon.Tree(nodes).UpdateNodes()


def _measure_min_seconds(function, *arguments):
    durations = []
    for _ in range(7):
        start_time = time.perf_counter()
        function(*arguments)
        durations.append(time.perf_counter() - start_time)
    return min(durations)


if __name__ == "__main__":
    main()
