"""Options that `train` and `benchmark` share."""

from collections.abc import Collection
from dataclasses import fields
from typing import Annotated, Any

from typer import Context, Option

import nightmoves

PIXEL_PANEL = "For networks that read pixels"
Epochs = Annotated[
    int | None, Option(ge=1, description="Passes over the clips; 30, or the paper's 50.")
]
BatchSize = Annotated[int | None, Option(ge=2, description="Clips in a step, over all devices.")]
Size = Annotated[
    int | None, Option(description="Side of the square input.", rich_help_panel=PIXEL_PANEL)
]
Frames = Annotated[int | None, Option(description="Frames in a view.", rich_help_panel=PIXEL_PANEL)]
Stride = Annotated[
    int | None,
    Option(description="Multiplies the step between a view's frames.", rich_help_panel=PIXEL_PANEL),
]
Freeze = Annotated[
    str | None,
    Option(
        metavar="LAYER",
        description="Train only the layers after this one, on its cached activations.",
        rich_help_panel=PIXEL_PANEL,
    ),
]
LearningRate = Annotated[float | None, Option(description="The highest rate of the schedule.")]
HoldOut = Annotated[
    float | None,
    Option(
        metavar="FRACTION", description="The fraction of groups to keep for a validation curve."
    ),
]
Views = Annotated[
    int | None, Option(description="Views that a prediction averages.", rich_help_panel=PIXEL_PANEL)
]
Flow = Annotated[
    str | None, Option(description="Two-stream flow: dis or tvl1.", rich_help_panel=PIXEL_PANEL)
]


def get_config_options(context: Context, exclude: Collection[str] = ()) -> dict[str, Any]:
    """Return the command's options that are fields of `TrainConfig`, except those in `exclude`."""
    names = {field.name for field in fields(nightmoves.TrainConfig)}.difference(exclude)
    return {name: value for name, value in context.params.items() if name in names}
