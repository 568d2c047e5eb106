"""Kernels that measure, validate, grow and splice flat trees.

Tree i of a population is ``nodes[offsets[i] : offsets[i + 1]]``. A single node has depth 0.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import RngState, draw_integer, draw_uniform, kernel, subroutine

from .grammar import MAX_TREE_DEPTH, NODE, GrammarTables

type Nodes = NDArray[Any]

ANY_TYPE = -1
_MAX_REJECTIONS = 20


def list_children(sizes: Sequence[int], node: int) -> list[int]:
    """Return the indices of the children of `node`, from a tree's subtree `sizes`."""
    children = []
    child = node + 1
    while child < node + sizes[node]:
        children.append(child)
        child += sizes[child]
    return children


@subroutine
def _count_ancestors(tree: Nodes, point: int) -> int:
    count = 0
    node = 0
    while node < point:
        if node + tree[node]["size"] > point:
            count += 1
            node += 1
        else:
            node += tree[node]["size"]
    return count


@subroutine
def _compute_depth(tree: Nodes, ancestor_ends: Indices) -> int:
    """Return the depth, capped at `MAX_TREE_DEPTH` + 1, the length of `ancestor_ends`."""
    max_depth = 0
    depth = 0
    for node in range(len(tree)):
        while depth and ancestor_ends[depth - 1] <= node:
            depth -= 1
        if depth > MAX_TREE_DEPTH:
            return depth
        max_depth = max(max_depth, depth)
        ancestor_ends[depth] = node + tree[node]["size"]
        depth += 1
    return max_depth


@kernel
def compute_depths(nodes: Nodes, offsets: Indices) -> Indices:
    """Return the depth of each tree in `nodes` and `offsets`."""
    depths = np.empty(len(offsets) - 1, np.int64)
    ancestor_ends = np.empty(MAX_TREE_DEPTH + 1, np.int64)
    for i in range(len(depths)):
        depths[i] = _compute_depth(nodes[offsets[i] : offsets[i + 1]], ancestor_ends)
    return depths


@kernel
def is_well_formed(nodes: Nodes, offsets: Indices, tables: GrammarTables) -> bool:
    """Return whether every tree is complete, well typed under `tables`, and has correct sizes."""
    for i in range(len(offsets) - 1):
        tree = nodes[offsets[i] : offsets[i + 1]]
        for node in range(len(tree) - 1, -1, -1):
            opcode = tree[node]["op"]
            if not (0 <= opcode < len(tables.arity) and np.isfinite(tree[node]["value"])):
                return False
            child = node + 1
            for slot in range(tables.arity[opcode]):
                if child >= len(tree):
                    return False
                if tables.return_types[tree[child]["op"]] != tables.argument_types[opcode, slot]:
                    return False
                child += tree[child]["size"]
            if tree[node]["size"] != child - node:
                return False
        if not len(tree) or tree[0]["size"] != len(tree) or tables.return_types[tree[0]["op"]] != 0:
            return False
    return True


@subroutine
def set_sizes(tree: Nodes, arity: Indices) -> None:
    """Compute the subtree sizes of `tree` in place, from the `arity` of each opcode."""
    for node in range(len(tree) - 1, -1, -1):
        child = node + 1
        for _ in range(arity[tree[node]["op"]]):
            child += tree[child]["size"]
        tree[node]["size"] = child - node


@subroutine
def _search_sorted(values: Floats, threshold: float) -> int:
    """Return the index of the first of `values` above `threshold`, with no branch to mispredict."""
    start = 0
    count = len(values)
    while count > 1:
        half = count // 2
        start += half * (values[np.uint64(start + half - 1)] <= threshold)
        count -= half
    return start


@subroutine
def _choose_opcode(
    tables: GrammarTables,
    cumulative_weights: Floats,
    type_id: int,
    max_depth: int,
    max_size: int,
    prefers_internal: bool,
    rng_state: RngState,
) -> int:
    """Draw an opcode of `type_id` whose smallest tree fits the limits.

    With weights it uses rejection sampling. Without, or if that fails, the draw is uniform.
    """
    if len(cumulative_weights):
        kind = int(prefers_internal) if max_depth and max_size > 1 else 2
        weights = cumulative_weights[kind, type_id]
        for _ in range(_MAX_REJECTIONS if weights[-1] else 0):
            opcode = _search_sorted(weights, draw_uniform(rng_state) * weights[-1])
            if tables.min_size_by_opcode[max_depth, opcode] <= max_size:
                return opcode
    for min_arity in range(int(prefers_internal), -1, -1):
        chosen = -1
        candidate_count = 0
        for opcode in range(len(tables.arity)):
            if (
                tables.return_types[opcode] == type_id
                and tables.min_size_by_opcode[max_depth, opcode] <= max_size
                and tables.arity[opcode] >= min_arity
            ):
                candidate_count += 1
                if draw_integer(rng_state, candidate_count) == 0:
                    chosen = opcode
        if candidate_count:
            break
    return chosen


@kernel
def grow_trees(
    tables: GrammarTables,
    cumulative_weights: Floats,
    type_ids: Indices,
    max_depths: Indices,
    full_depths: Indices,
    max_sizes: Indices,
    rng_state: RngState,
) -> tuple[Nodes, Indices]:
    """Return the nodes and offsets of random trees, as `Builder.grow_trees` describes.

    `cumulative_weights` has shape (3, type_count, symbol_count), for all symbols, for functions and
    for leaves, or is empty for uniform draws. The other arrays have shape (tree_count,). A tree of
    each type must exist within its limits.
    """
    nodes = np.zeros(16 * len(type_ids), NODE)
    offsets = np.zeros(len(type_ids) + 1, np.int64)
    # The argument slots that are still to fill. Each row is a type ID and a depth limit.
    stack = np.empty(((MAX_TREE_DEPTH + 1) * tables.argument_types.shape[1], 2), np.int64)
    for i in range(len(type_ids)):
        end = offsets[i]
        if end + max_sizes[i] > len(nodes):
            old_nodes = nodes
            nodes = np.zeros(2 * (end + max_sizes[i]), NODE)
            for node in range(end):
                nodes[node] = old_nodes[node]
        stack[0, 0] = type_ids[i]
        stack[0, 1] = max_depths[i]
        stack_size = 1
        # The nodes that remain after reserving the smallest subtree for each slot on the stack.
        size_budget = max_sizes[i] - tables.min_size_by_type[max_depths[i], type_ids[i]]
        while stack_size:
            stack_size -= 1
            type_id = stack[stack_size, 0]
            depth_budget = stack[stack_size, 1]
            size_budget += tables.min_size_by_type[depth_budget, type_id]
            prefers_internal = max_depths[i] - depth_budget < full_depths[i]
            opcode = _choose_opcode(
                tables,
                cumulative_weights,
                type_id,
                depth_budget,
                size_budget,
                prefers_internal,
                rng_state,
            )
            size_budget -= tables.min_size_by_opcode[depth_budget, opcode]
            nodes[end]["op"] = opcode
            end += 1
            for slot in range(tables.arity[opcode] - 1, -1, -1):
                stack[stack_size, 0] = tables.argument_types[opcode, slot]
                stack[stack_size, 1] = depth_budget - 1
                stack_size += 1
        set_sizes(nodes[offsets[i] : end], tables.arity)
        offsets[i + 1] = end
    return nodes[: offsets[-1]], offsets


@kernel
def splice_subtrees(
    nodes: Nodes,
    offsets: Indices,
    points: Indices,
    donor_nodes: Nodes,
    donor_points: Indices,
    max_depth: int,
    max_size: int,
) -> tuple[Nodes, Indices]:
    """Return the nodes and offsets of the offspring, as `TreeBuilder.splice_subtrees` describes.

    As in Koza's GP, an offspring that would exceed `max_depth` or `max_size` copies its parent.
    """
    capacity = len(nodes)
    for donor_point in donor_points:
        capacity += donor_nodes[donor_point]["size"] if donor_point >= 0 else 0
    new_nodes = np.empty(capacity, NODE)
    new_offsets = np.zeros(len(offsets), np.int64)
    ancestor_ends = np.empty(MAX_TREE_DEPTH + 1, np.int64)
    for i in range(len(points)):
        parent = nodes[offsets[i] : offsets[i + 1]]
        offspring = new_nodes[new_offsets[i] :]
        point = 0
        removed_size = 0
        subtree = donor_nodes[:0]
        if points[i] >= 0 and donor_points[i] >= 0:
            point = points[i] - offsets[i]
            removed_size = nodes[points[i]]["size"]
            donor_point = donor_points[i]
            subtree = donor_nodes[donor_point : donor_point + donor_nodes[donor_point]["size"]]
            depth = _count_ancestors(parent, point) + _compute_depth(subtree, ancestor_ends)
            if depth > max_depth or len(parent) - removed_size + len(subtree) > max_size:
                point = 0
                removed_size = 0
                subtree = donor_nodes[:0]
        size_change = len(subtree) - removed_size
        for node in range(point):
            offspring[node] = parent[node]
            if node + parent[node]["size"] > point:
                offspring[node]["size"] += size_change
        for node in range(len(subtree)):
            offspring[point + node] = subtree[node]
        for node in range(point + removed_size, len(parent)):
            offspring[node + size_change] = parent[node]
        new_offsets[i + 1] = new_offsets[i] + len(parent) + size_change
    return new_nodes[: new_offsets[-1]], new_offsets


@kernel
def choose_points(
    nodes: Nodes,
    starts: Indices,
    ends: Indices,
    return_types: Indices,
    type_ids: Indices,
    prefers_internal: NDArray[np.bool_],
    rng_state: RngState,
) -> Indices:
    """Return a random node index from each range, as `Builder.choose_points` describes.

    `return_types` is indexed by opcode. The node is internal if `prefers_internal` is true for the
    range and a leaf if not, unless only the other kind has the type in `type_ids`.
    """
    points = np.full(len(starts), -1)
    for i in range(len(starts)):
        for is_leaf in (not prefers_internal[i], prefers_internal[i]):
            candidate_count = 0
            for node in range(starts[i], ends[i]):
                candidate_count += _is_candidate(nodes[node], return_types, type_ids[i], is_leaf)
            if candidate_count:
                node = starts[i] - 1
                skip_count = draw_integer(rng_state, candidate_count)
                while skip_count >= 0:
                    node += 1
                    skip_count -= _is_candidate(nodes[node], return_types, type_ids[i], is_leaf)
                points[i] = node
                break
    return points


@subroutine
def _is_candidate(node: Any, return_types: Indices, type_id: int, is_leaf: bool) -> bool:
    # The bitwise operators avoid branches, which would be unpredictable.
    has_type = (type_id == ANY_TYPE) | (return_types[node["op"]] == type_id)
    return bool(((node["size"] == 1) == is_leaf) & has_type)


@kernel
def compute_distances(
    nodes: Nodes, offsets: Indices, other_nodes: Nodes, other_offsets: Indices
) -> Floats:
    """Return, for each pair of trees aligned at the root, the fraction of nodes that differ."""
    distances = np.empty(len(offsets) - 1)
    for i in range(len(distances)):
        node = offsets[i]
        other = other_offsets[i]
        total_size = nodes[node]["size"] + other_nodes[other]["size"]
        shared_size = 0
        while node < offsets[i + 1]:
            if (
                nodes[node]["op"] == other_nodes[other]["op"]
                and nodes[node]["value"] == other_nodes[other]["value"]
            ):
                node += 1
                other += 1
                shared_size += 2
            else:
                node += nodes[node]["size"]
                other += other_nodes[other]["size"]
        distances[i] = 1 - shared_size / total_size
    return distances
