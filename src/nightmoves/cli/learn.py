"""The `train` and `export` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

import nightmoves
from nightmoves.cli import options
from nightmoves.cli.data import AvailableOnly
from nightmoves.cli.output import (
    exit_on_failures,
    print_result,
    show_progress,
)
from nightmoves.cli.repeated_options import StrictCommand
from nightmoves.cli.training_options import (
    PIXEL_PANEL,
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

if TYPE_CHECKING:
    from nightmoves.training.comparison import Comparison
    from nightmoves.training.train import TrainingResult

app = Typer()


@app.command(cls=StrictCommand)
def train(
    context: Context,
    out: Annotated[Path, Option(description="The model directory to write.")],
    data: Annotated[Path | None, options.DATA_ARGUMENT] = None,
    unlabelled: Annotated[
        list[Path] | None,
        Option(
            metavar="VIDEO", description="Also adapt to this footage; DATA may then be left out."
        ),
    ] = None,
    arch: Annotated[
        str, Option(description="motion, a network such as resnet3d-18, FILE.py:build or hf:NAME.")
    ] = "motion",
    weights: Annotated[
        str | None,
        Option(description="Start from a model directory, a published file, timm/NAME or none."),
    ] = None,
    epochs: Epochs = None,
    enhance: Annotated[
        str | None, Option(description="An enhancer, applied in prediction too.")
    ] = None,
    only_my_labels: Annotated[
        bool, Option("--only-my-labels", description="Keep only labels that you gave clips of.")
    ] = False,
    seed: options.Seed = 0,
    split: options.Split = None,
    root: options.Root = None,
    labels: options.Labels = None,
    available_only: AvailableOnly = False,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    hold_out: HoldOut = None,
    preset: Annotated[
        str,
        Option(description="default, or the paper's protocol: paper.", rich_help_panel=PIXEL_PANEL),
    ] = "default",
    size: Size = None,
    frames: Frames = None,
    stride: Stride = None,
    freeze: Freeze = None,
    views: Views = None,
    flow: Flow = None,
    fps: options.Fps = None,
    device: options.TrainDevice = "auto",
    devices: Annotated[int, Option(ge=1, description="GPUs or CPU processes on each machine.")] = 1,
    nodes: Annotated[int, Option(ge=1, description="Machines.")] = 1,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model on labelled clips. The same command resumes a run that was stopped."""
    with show_progress() as progress:
        result = nightmoves.train(
            data and nightmoves.Data(data, split, root, labels, fps, available_only=available_only),
            out,
            unlabelled=unlabelled or (),
            overwrite=overwrite,
            progress=progress,
            **get_config_options(context),
        )
    if result.is_main_process:
        print_result(
            f"Wrote {out}, trained on {_format_training_data(result)}. "
            f"Labels: {', '.join(result.card.labels)}"
        )
        if result.comparison:
            print_result(_format_comparison(result.comparison))
        if result.held_out:
            print_result(
                f"{out / 'logs' / 'curves.png'} has the curve on {result.held_out} held-out clips"
            )
        exit_on_failures(result.failed)


def _format_training_data(result: TrainingResult) -> str:
    from nightmoves.datasets.source import format_clip_counts

    text = f"{result.clips} clips"
    if result.listed_clips is not None:
        text = format_clip_counts(result.clips, result.listed_clips)
    if window_count := result.card.training.get("unlabelled_windows"):
        text += f" and {window_count} unlabelled windows"
    return text


def _format_comparison(comparison: Comparison) -> str:
    if not comparison.events:
        return "No event could be held out to compare the models; review more visits."
    verdict = {"unclear": "That is too little to tell which is better."}.get(
        comparison.verdict, f"The new model is {comparison.verdict}."
    )
    return (
        f"Of {comparison.events} held-out events, the old model gets {comparison.right_before} "
        f"right and the new one {comparison.right_after}. {verdict}"
    )


@app.command(cls=StrictCommand)
def export(model: Annotated[Path, Argument(description="A model directory.")]) -> None:
    """Add an ONNX graph to a model, so that it predicts without PyTorch."""
    print_result(f"The graph is {nightmoves.export(model)}")
