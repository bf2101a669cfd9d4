"""Learning curves, from the CSV logs of a training run."""

import csv
from collections.abc import Sequence
from pathlib import Path

from nightmoves.report.canvas import create_figure, save_png_and_pdf
from nightmoves.report.tables import write_csv

_METRIC_NAMES = ("loss", "validation_loss", "validation_top1")


def write_curves(log_directory: Path, stages: Sequence[str]) -> None:
    """Write `curves.csv`, `curves.png` and `curves.pdf`. Steps are numbered across all stages."""
    curves: dict[str, dict[int, float]] = {name: {} for name in _METRIC_NAMES}
    for stage in stages:
        first_step = max(curves["validation_loss"], default=0) + 1
        # A resumed run adds a version, whose steps replace the same steps of earlier versions.
        paths = (log_directory / stage).glob("version_*/metrics.csv")
        for path in sorted(paths, key=lambda path: int(path.parent.name.partition("_")[2])):
            for row in csv.DictReader(path.read_text().splitlines()):
                for name in filter(row.get, _METRIC_NAMES):
                    curves[name][first_step + int(row["step"])] = float(row[name])
    steps = sorted(set().union(*curves.values()))
    rows = [[step, *(curve.get(step) for curve in curves.values())] for step in steps]
    write_csv(log_directory / "curves.csv", [["step", *_METRIC_NAMES], *rows])

    def get_points(name: str) -> tuple[list[int], list[float]]:
        return sorted(curves[name]), [value for _, value in sorted(curves[name].items())]

    figure = create_figure(8, 3)
    loss_axes, accuracy_axes = figure.subplots(1, 2)
    loss_axes.plot(*get_points("loss"), color="grey", linewidth=1, label="training")
    loss_axes.plot(*get_points("validation_loss"), "o-", label="held-out groups")
    loss_axes.set(xlabel="Step", ylabel="Loss", ylim=(0, None))
    loss_axes.legend(frameon=False)
    accuracy_axes.plot(*get_points("validation_top1"), "o-", clip_on=False)
    accuracy_axes.set(xlabel="Step", ylabel="Top-1 on held-out groups", ylim=(0, 1))
    save_png_and_pdf(figure, log_directory / "curves")
