"""The `benchmark` command."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

import nightmoves
from nightmoves.cli import options
from nightmoves.cli.data import AvailableOnly
from nightmoves.cli.output import (
    exit_on_failures,
    print_message,
    print_table,
    show_progress,
)
from nightmoves.cli.repeated_options import StrictCommand
from nightmoves.cli.training_options import (
    BatchSize,
    Epochs,
    Flow,
    Frames,
    Freeze,
    HoldOut,
    LearningRate,
    Size,
    Stride,
    Views,
    get_config_options,
)
from nightmoves.core.errors import Failure, UsageError

app = Typer()


@app.command(cls=StrictCommand)
def benchmark(
    context: Context,
    data: options.DataPath,
    out: Annotated[Path, Option(description="The directory for models and the report.")],
    preset: Annotated[list[str] | None, Option(description="table1, table2 or table3.")] = None,
    arch: Annotated[
        list[str] | None,
        Option(description="Architectures, instead of the preset's. NAME=ARCH names a row."),
    ] = None,
    enhance: Annotated[
        list[str] | None, Option(description="Enhancers, instead of the preset's.")
    ] = None,
    weights: Annotated[
        list[str] | None,
        Option(description="A directory of published files, or none; NAME=WEIGHTS for one row."),
    ] = None,
    predictions: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]FILE", description="Add another tool's predictions as a row."),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", description="Test every other model against this one.")
    ] = None,
    cam_clip: Annotated[
        list[str] | None, Option(metavar="CLIP", description="A test clip for the activation maps.")
    ] = None,
    test: Annotated[
        Path | None, Option(description="Test clips, where DATA has no split lists.")
    ] = None,
    split: Annotated[int | None, Option(description="Only this split, not all.")] = None,
    root: options.Root = None,
    labels: options.Labels = None,
    available_only: AvailableOnly = False,
    training: Annotated[str | None, Option(description="paper (with a preset) or default.")] = None,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    hold_out: HoldOut = None,
    size: Size = None,
    frames: Frames = None,
    stride: Stride = None,
    freeze: Freeze = None,
    views: Views = None,
    flow: Flow = None,
    seed: options.Seed = 0,
    seeds: Annotated[int, Option(ge=1, description="Runs of each cell, from --seed upwards.")] = 1,
    fps: options.Fps = None,
    device: options.TrainDevice = "auto",
) -> None:
    """Train and test a grid of models, enhancers and splits: the paper's tables. It resumes."""
    from nightmoves.benchmarking.summary import COLUMNS

    weights_by_name = _parse_assignments("--weights", weights or [], get_default_name=lambda _: "")
    archs = [_split_assignment(value) for value in options.split_names(arch)]
    with show_progress() as progress:
        result = nightmoves.benchmark(
            nightmoves.Data(data, split, root, labels, fps, available_only=available_only),
            out,
            test=test and nightmoves.Data(test, None, root, labels, fps, available_only),
            presets=options.split_names(preset),
            archs=[value if name is None else (name, value) for name, value in archs],
            enhancers=options.split_names(enhance),
            weights=weights_by_name.pop("", None),
            weights_for=weights_by_name,
            predictions=_parse_assignments(
                "--predictions", predictions or [], get_default_name=lambda path: Path(path).stem
            ),
            baseline=baseline,
            cam_clips=cam_clip or (),
            training=training,
            seeds=seeds,
            progress=progress,
            **get_config_options(context, exclude={"arch", "enhance", "fps", "preset", "weights"}),
        )
    summaries = result.lines
    print_table(
        ["Model", "Clips", "Initial weights", *COLUMNS],
        (
            [item.row.arch, item.row.condition, item.runs[0].initial_weights, *item.format_cells()]
            for item in summaries
        ),
        text_column_count=3,
    )
    if baselines := [
        item.baseline for item in summaries if not item.row.baseline and item.baseline
    ]:
        print_message(f"On raw clips, the change is against {baselines[0].arch}.")
    print_message(f"Open {result.report}")
    runs = (run for summary in summaries for run in summary.runs)
    exit_on_failures({Failure(**failure): None for run in runs for failure in run.failed})


def _split_assignment(text: str) -> tuple[str | None, str]:
    """Split `NAME=VALUE`. The name is None if there is none, or if the `=` is part of a path."""
    name, _, value = text.partition("=")
    is_path = Path(text).exists() or Path(text.rpartition(":")[0] or text).exists()
    return (name.strip(), value.strip()) if name and value and not is_path else (None, text)


def _parse_assignments(
    option: str, texts: list[str], get_default_name: Callable[[str], str]
) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in map(_split_assignment, texts):
        if (previous := values.setdefault(name or get_default_name(value), value)) != value:
            raise UsageError(
                f"{option} has both {previous} and {value}; give each its own name, as NAME={value}"
            )
    return values
