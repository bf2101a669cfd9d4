"""Images beside their histograms, and bar charts of moments: the paper's Figures 4 to 9."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.report.canvas import create_figure, draw_image

_CHANNEL_COLOURS = ("tab:red", "tab:green", "tab:blue", "dimgrey")
_BIN_EDGES = np.arange(257) / 256
_X_MARGIN = 0.02  # keeps the first and the last bin clear of the spines
_Y_TICKS = {1e-4: "0.01%", 1e-3: "0.1%", 1e-2: "1%", 1e-1: "10%", 1.0: "100%"}


class Histograms(Protocol):
    """Each array has one row or value for each of red, green, blue and luma."""

    @property
    def counts(self) -> Array: ...
    @property
    def mean(self) -> FloatArray: ...
    @property
    def deviation(self) -> FloatArray: ...


def plot_histograms(
    histograms_by_name: Mapping[str, Histograms], images: Mapping[str, UInt8Array]
) -> Figure:
    """Plot one row for each name: its image, unless `images` is empty, and its histograms."""
    column_count = 3 if images else 2
    figure = create_figure(3.7 * column_count, 2.3 * len(histograms_by_name))
    rows = figure.subplots(len(histograms_by_name), column_count, squeeze=False)
    for row, (name, histograms) in zip(rows, histograms_by_name.items(), strict=True):
        if images:
            draw_image(row[0], images[name], name)
        for axes, channels, title in ((row[-2], (0, 1, 2), "RGB"), (row[-1], (3,), "Y")):
            _draw_histograms(axes, histograms, channels)
            axes.set_title(title if images else f"{name}: {title}", fontsize=10)
    return figure


def plot_moments(histograms_by_name: Mapping[str, Histograms]) -> Figure:
    names = list(histograms_by_name)
    figure = create_figure(10, 1.4 + 0.55 * len(names))
    positions = np.arange(len(names))
    for axes, moment in zip(figure.subplots(1, 2, sharey=True), ("mean", "deviation"), strict=True):
        values = np.array([getattr(histograms_by_name[name], moment) for name in names])
        for channel, label in enumerate("RGBY"):
            centres = positions + 0.2 * (channel - 1.5)
            axes.barh(
                centres, values[:, channel], 0.2, color=_CHANNEL_COLOURS[channel], label=label
            )
        axes.set_yticks(positions, names)
        axes.set(xlabel=f"{moment.capitalize()} (0 to 1)", ylim=(len(names) - 0.4, -0.6))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _draw_histograms(axes: Axes, histograms: Histograms, channels: tuple[int, ...]) -> None:
    """The y axis is logarithmic, because the zero bin of dark video would flatten all others."""
    for channel in channels:
        counts = histograms.counts[channel]
        colour = _CHANNEL_COLOURS[channel]
        axes.stairs(counts / counts.sum(), _BIN_EDGES, fill=True, color=colour, alpha=0.55)
    axes.set(xlim=(-_X_MARGIN, 1 + _X_MARGIN), ylim=(min(_Y_TICKS), 1), ylabel="Pixels (log scale)")
    axes.set_yscale("log")
    axes.set_yticks(list(_Y_TICKS), list(_Y_TICKS.values()))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.spines[["top", "right"]].set_visible(False)
