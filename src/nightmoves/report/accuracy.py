"""A dot plot of accuracies with their confidence intervals."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from nightmoves.report.canvas import create_figure


def plot_accuracies(rows: Sequence[tuple[str, str, float, tuple[float, float] | None]]) -> Figure:
    """Each row is (model, condition, top-1, interval), with accuracies as fractions."""
    conditions = list(dict.fromkeys(condition for _, condition, *_ in rows))
    figure = create_figure(6, 0.9 + 0.25 * len(rows))
    axes = figure.subplots()
    for index, (_, condition, top1, interval) in enumerate(rows):
        colour = f"C{conditions.index(condition)}"
        axes.plot(100 * top1, index, "o", color=colour, clip_on=False)
        if interval:
            axes.hlines(index, 100 * interval[0], 100 * interval[1], color=colour)
    names = [
        f"{model}, {condition}" if len(conditions) > 1 else model for model, condition, *_ in rows
    ]
    axes.set_yticks(range(len(rows)), names)
    axes.set(xlabel="Top-1 (%), with its 95% interval", xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    return figure
