"""Grids of captioned frames, and the class distribution that accompanies them in a report."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from nightmoves.core.arrays import UInt8Array
from nightmoves.report.canvas import create_figure, draw_image

_PAGE_WIDTH_INCHES = 6.75  # the text width of a two-column paper
_CAPTION_HEIGHT_INCHES = 0.15
_CAPTION_FONT_POINTS = 7


def plot_image_grid(
    captioned_images: Sequence[tuple[str, UInt8Array]], column_count: int = 4, title: str = ""
) -> Figure:
    column_count = min(column_count, len(captioned_images))
    row_count = math.ceil(len(captioned_images) / column_count)
    figure = create_figure(2.9 * column_count, 2.45 * row_count + (0.3 if title else 0))
    for number, (caption, image) in enumerate(captioned_images, 1):
        draw_image(figure.add_subplot(row_count, column_count, number), image, caption)
    figure.suptitle(title)
    return figure


def plot_captioned_rows(captioned_images: Sequence[tuple[str, UInt8Array]]) -> Figure:
    """Stack page-wide images of equal size, each below its caption and without resampling."""
    height, width = captioned_images[0][1].shape[:2]
    image_inches = _PAGE_WIDTH_INCHES * height / width
    row_inches = image_inches + _CAPTION_HEIGHT_INCHES
    figure_inches = row_inches * len(captioned_images)
    figure = Figure((_PAGE_WIDTH_INCHES, figure_inches))
    for number, (caption, image) in enumerate(captioned_images, 1):
        bottom = 1 - number * row_inches / figure_inches
        axes = figure.add_axes((0, bottom, 1, image_inches / figure_inches))
        axes.imshow(image, interpolation="none")
        axes.set_axis_off()
        axes.set_title(
            " ".join(caption.split()), loc="left", fontsize=_CAPTION_FONT_POINTS, pad=2.5
        )
    return figure


def plot_class_distribution(counts_by_subset: Mapping[str, Mapping[str, int]]) -> Figure:
    """Plot clip counts by label as bars, stacked by subset: the paper's Figure 2."""
    labels = list({label: None for counts in counts_by_subset.values() for label in counts})
    figure = create_figure(max(5, 2 + 0.3 * len(labels)), 3.6)
    axes = figure.subplots()
    bottoms = np.zeros(len(labels))
    for (name, counts), colour in zip(
        counts_by_subset.items(), ("dimgrey", "silver"), strict=False
    ):
        heights = [counts.get(label, 0) for label in labels]
        axes.bar(range(len(labels)), heights, bottom=bottoms, color=colour, label=name)
        bottoms += heights
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_ylabel("Clips")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure
