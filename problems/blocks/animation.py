"""Render a run as a GIF, with the blocks on the left and the program on the right."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evolvent import gp
from evolvent.ga.support.files import atomic_write
from evolvent.gp import drawing

from .position import Position

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_MOVES = 300
MAX_VISIBLE_NODES = 24
FRAME_MILLISECONDS = 800
LAST_FRAME_MILLISECONDS = 2500

CORRECT_COLOR = "#9fd8b5"
WRONG_COLOR = "#f6b08c"
TABLE_BLOCK_COLOR = "#e8e8e8"

GOAL_X = 0
STACK_X = 2
TABLE_X = 4


def save_animation(
    path: str | os.PathLike[str],
    word: str,
    program: gp.Program,
    positions: Sequence[Position],
    captions: Sequence[str],
) -> None:
    """Write to `path` a frame for each of `positions` and `captions`, of `program` on `word`."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from PIL import Image

    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"The path of an animation must end in .gif, not {path}.")
    move_count = len(positions) - 1
    if move_count > MAX_MOVES:
        raise ValueError(f"The run has {move_count:,} moves. An animation's limit is {MAX_MOVES}.")
    figure = Figure(figsize=(10, 4.6), dpi=90)
    canvas: Any = FigureCanvasAgg(figure)
    blocks_ax = figure.add_axes((0.01, 0.02, 0.48, 0.86))
    tree_ax = figure.add_axes((0.51, 0.02, 0.48, 0.86))
    all_labels = program.labels
    all_sizes = program.nodes["size"].tolist()
    frames = []
    for position, caption in zip(positions, captions, strict=True):
        for ax in figure.axes:
            for artist in (*ax.patches, *ax.texts, *ax.lines):
                artist.remove()
        figure.suptitle(caption, size=14)
        _draw_blocks(blocks_ax, word, position)
        labels, sizes, highlights = drawing.collapse_tree(
            all_labels, all_sizes, MAX_VISIBLE_NODES, active_node=position.node or 0
        )
        drawing.plot_tree(labels, sizes, {} if position.node is None else highlights, tree_ax)
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        frames.append(image.quantize(method=Image.Quantize.FASTOCTREE))
    durations = [FRAME_MILLISECONDS] * move_count + [LAST_FRAME_MILLISECONDS]
    with atomic_write(path) as file:
        frames[0].save(
            file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
        )


def _draw_blocks(ax: Axes, word: str, position: Position) -> None:
    from matplotlib.patches import Rectangle

    height = max(len(word), 6)
    width = TABLE_X + height
    font_size = 140 / height

    def draw_block(x: int, y: int, letter: str, text_color: str = "k", **style: Any) -> None:
        ax.add_patch(Rectangle((x, y), 0.94, 0.96, edgecolor="0.3", **style))
        ax.text(
            x + 0.47, y + 0.45, letter, size=font_size, color=text_color, ha="center", va="center"
        )

    ax.set(xlim=(-0.4, width + 0.2), ylim=(-0.12 * height, height + 0.1), aspect="equal")
    ax.set_axis_off()
    ax.add_patch(Rectangle((STACK_X - 0.3, -0.25), width - STACK_X + 0.5, 0.22, color="0.45"))
    for name, x in ("goal", GOAL_X), ("stack", STACK_X), ("table", TABLE_X + (height - 1) / 2):
        ax.text(x + 0.47, -0.5, name, size=min(11, 1.3 * font_size), ha="center", va="top")
    for level, letter in enumerate(word[::-1]):
        draw_block(GOAL_X, level, letter, text_color="0.45", facecolor="white", linestyle=":")
    for level, letter in enumerate(position.stack[::-1]):
        color = CORRECT_COLOR if level < position.correct else WRONG_COLOR
        draw_block(STACK_X, level, letter, facecolor=color)
    table_slots = sorted(word)  # Each block has a fixed slot on the table.
    for index, letter in enumerate(position.table):
        occurrence = index - position.table.index(letter)
        slot = table_slots.index(letter) + occurrence
        draw_block(TABLE_X + slot, 0, letter, facecolor=TABLE_BLOCK_COLOR)
    sensors = {
        "CS, top of the stack": position.cs,
        "TB, top correct block": position.tb,
        "NN, next needed": position.nn,
    }
    lines = [f"{name:22} {letter or 'F (none)'}" for name, letter in sensors.items()]
    ax.text(TABLE_X + 0.3, height, "\n".join(lines), family="monospace", va="top", linespacing=1.8)
