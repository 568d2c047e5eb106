"""Draw a tree as text or with matplotlib.

A tree is passed as the `labels` and subtree `sizes` of its nodes, in prefix order.
"""

import heapq
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .structure import list_children

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INCHES_PER_CHARACTER = 0.1
INCHES_PER_LEVEL = 0.6
MAX_FIGURE_INCHES = 30
FONT_SIZE = 10
LABEL_PADDING = 3

INTERNAL_COLOR = "#dbe9f6"
LEAF_COLOR = "#fdf0d5"
HIGHLIGHT_COLOR = "#f6a57c"
SECOND_HIGHLIGHT_COLOR = "#8fd3a9"
ACTIVE_COLOR = "#ffd43b"

type Highlights = dict[int, str]
"""The color of each highlighted node, by index."""
type Diagram = tuple[list[str], list[int], Highlights]
"""The labels, subtree sizes and highlights of a tree."""
type Contour = list[tuple[float, float]]
"""The left and right edges of a subtree at each depth."""


def format_tree(
    labels: Sequence[str], sizes: Sequence[int], root: int = 0, indent: str = ""
) -> str:
    """Return the subtree at `root` like a directory tree, with `indent` before each descendant."""
    lines = [labels[root]]
    children = list_children(sizes, root)
    for child in children:
        connector, child_indent = ("└── ", "    ") if child == children[-1] else ("├── ", "│   ")
        lines.append(indent + connector + format_tree(labels, sizes, child, indent + child_indent))
    return "\n".join(lines)


def collapse_tree(
    labels: list[str], sizes: list[int], max_nodes: int, active_node: int = 0
) -> Diagram:
    """Return a diagram of up to `max_nodes` nodes, with `active_node` highlighted.

    The path to `active_node` is always expanded, and then other nodes in breadth-first order. A
    collapsed node's label ends with the number of its hidden descendants.
    """
    labels = list(labels)
    visible = [0]
    queue = [(False, 0, 0)]
    while queue:
        is_off_path, depth, node = heapq.heappop(queue)
        children = list_children(sizes, node)
        if children and is_off_path and len(visible) + len(children) > max_nodes:
            labels[node] += f" +{sizes[node] - 1}"
            continue
        visible += children
        for child in children:
            is_on_path = child <= active_node < child + sizes[child]
            heapq.heappush(queue, (not is_on_path, depth + 1, child))
    visible.sort()
    visible_labels = [labels[node] for node in visible]
    visible_sizes = [
        sum(node <= other < node + sizes[node] for other in visible) for node in visible
    ]
    return visible_labels, visible_sizes, {visible.index(active_node): ACTIVE_COLOR}


def plot_tree(
    labels: Sequence[str], sizes: Sequence[int], highlights: Highlights, ax: Axes | None
) -> Axes:
    """Plot a tree with its `highlights` on `ax`, or in a new figure, and return the axes.

    The font shrinks so that the labels do not overlap.
    """
    import matplotlib.pyplot as plt

    xs, depths, layout_width = _compute_layout(labels, sizes)
    width, height = _compute_figure_size(labels, sizes)
    if ax is None:
        scale = min(1, MAX_FIGURE_INCHES / max(width, height))
        figure = plt.figure(figsize=(width * scale, height * scale), layout="none")
        ax = figure.add_axes((0, 0, 1, 1))
    axes_width = ax.bbox.width / ax.figure.dpi
    axes_height = ax.bbox.height / ax.figure.dpi
    font_size = FONT_SIZE * min(1, axes_width / width, 2 * axes_height / height)
    for node, label in enumerate(labels):
        for child in list_children(sizes, node):
            ax.plot([xs[node], xs[child]], [depths[node], depths[child]], "0.6", lw=1)
        color = highlights.get(node, INTERNAL_COLOR if sizes[node] > 1 else LEAF_COLOR)
        ax.text(
            xs[node],
            depths[node],
            label,
            size=font_size,
            family="monospace",
            ha="center",
            va="center",
            parse_math=False,
            bbox={"boxstyle": "round,pad=0.35", "facecolor": color, "edgecolor": "0.5"},
        )
    ax.set(xlim=(0, layout_width), ylim=(max(depths) + 0.5, -0.5))
    ax.set_axis_off()
    return ax


def plot_tree_grid(diagrams: dict[str, Diagram]) -> Figure:
    """Return a 2 × 2 figure of four `diagrams`, keyed by title."""
    import matplotlib.pyplot as plt

    tree_sizes = [_compute_figure_size(labels, sizes) for labels, sizes, _ in diagrams.values()]
    figure_size = [
        min(MAX_FIGURE_INCHES, 2.6 * max(1, *lengths)) for lengths in zip(*tree_sizes, strict=True)
    ]
    figure, axes = plt.subplots(2, 2, figsize=figure_size)
    for ax, (title, diagram) in zip(axes.flat, diagrams.items(), strict=True):
        plot_tree(*diagram, ax).set_title(title, size=FONT_SIZE + 1)
    return figure


def _compute_figure_size(labels: Sequence[str], sizes: Sequence[int]) -> tuple[float, float]:
    """Return the width and height in inches that a tree needs at the full font size."""
    _, depths, width = _compute_layout(labels, sizes)
    return width * INCHES_PER_CHARACTER, (max(depths) + 1) * INCHES_PER_LEVEL


def _compute_layout(
    labels: Sequence[str], sizes: Sequence[int]
) -> tuple[list[float], list[int], float]:
    """Return each node's x coordinate and depth, and the total width, in characters.

    Sibling subtrees are packed until their contours touch, and centered under their parent.
    """
    node_count = len(sizes)
    children = [list_children(sizes, node) for node in range(node_count)]
    offsets = [0.0] * node_count  # From the parent's x coordinate.
    contours: dict[int, Contour] = {}
    for node in reversed(range(node_count)):
        merged: Contour = []
        for child in children[node]:
            merged, offsets[child] = _merge_contours(merged, contours.pop(child))
        center = offsets[children[node][-1]] / 2 if children[node] else 0
        for child in children[node]:
            offsets[child] -= center
        half_width = (len(labels[node]) + LABEL_PADDING) / 2
        centered = [(left - center, right - center) for left, right in merged]
        contours[node] = [(-half_width, half_width), *centered]
    left_edges, right_edges = zip(*contours[0], strict=True)
    xs = [-min(left_edges)] * node_count
    depths = [0] * node_count
    for node in range(node_count):
        for child in children[node]:
            xs[child] = xs[node] + offsets[child]
            depths[child] = depths[node] + 1
    return xs, depths, max(right_edges) - min(left_edges)


def _merge_contours(first: Contour, second: Contour) -> tuple[Contour, float]:
    """Shift `second` to just right of `first`, and return the merged contour and the shift."""
    pairs = list(zip(first, second, strict=False))
    shift = max((right - left for (_, right), (left, _) in pairs), default=0.0)
    merged = [(left, right + shift) for (left, _), (_, right) in pairs]
    merged += first[len(pairs) :]
    merged += [(left + shift, right + shift) for left, right in second[len(pairs) :]]
    return merged, shift
