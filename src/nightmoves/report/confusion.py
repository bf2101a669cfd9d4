"""The row-normalized confusion matrix: the paper's Figure 10."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from nightmoves.report.canvas import create_figure

_MAX_ANNOTATED_COLUMNS = 16  # larger matrices have no room for a number in each cell
_MIN_WHITE_TEXT_FRACTION = 0.55  # darker cells need white text


def plot_confusion_matrix(confusion: Mapping[str, Mapping[str, int]], title: str) -> Figure:
    """`confusion` has clip counts by true label, then by predicted label."""
    true_labels = list(confusion)
    predicted_labels = list(next(iter(confusion.values())))
    counts = np.array([list(row.values()) for row in confusion.values()])
    fractions = counts / counts.sum(1, keepdims=True)
    row_count, column_count = counts.shape
    is_annotated = column_count <= _MAX_ANNOTATED_COLUMNS
    cell_inches = 0.45 if is_annotated else min(0.2, 30 / column_count)
    figure = create_figure(2.4 + cell_inches * column_count, 1.6 + cell_inches * row_count)
    axes = figure.subplots()
    # `pcolormesh` stays vector in a PDF, where `imshow` would embed a bitmap.
    x_edges, y_edges = np.arange(column_count + 1) - 0.5, np.arange(row_count + 1) - 0.5
    mesh = axes.pcolormesh(x_edges, y_edges, fractions, cmap="Blues", vmin=0, vmax=1)
    colorbar = figure.colorbar(mesh, shrink=0.8)
    if colorbar.solids:
        colorbar.solids.set(rasterized=False, edgecolor="face")
    axes.set_xticks(
        range(column_count), predicted_labels, rotation=45, ha="right", rotation_mode="anchor"
    )
    row_names = [
        f"{label} ({total})" for label, total in zip(true_labels, counts.sum(1), strict=True)
    ]
    axes.set_yticks(range(row_count), row_names)
    axes.set(xlabel="Answer", ylabel="Truth (clips)", aspect="equal", ylim=(row_count - 0.5, -0.5))
    axes.set_title(title, fontsize=10)
    for row, column in np.argwhere(fractions) if is_annotated else ():
        value = fractions[row, column]
        colour = "white" if value > _MIN_WHITE_TEXT_FRACTION else "black"
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=8)
    return figure
