"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DATA_ARGUMENT = Argument(
    metavar="DATA", help="A directory of class directories, a list, or a download with splits."
)
DataPath = Annotated[Path, DATA_ARGUMENT]
Split = Annotated[int | None, Option(help="Which official split of a download.")]
Root = Annotated[Path | None, Option(help="Where a list's clips are, if not below the list.")]
Labels = Annotated[Path | None, Option(help="A file that names a list's class numbers.")]
ModelName = Annotated[str, Option(help="A model directory, or default or sim.")]
ModelNames = Annotated[
    list[str] | None, Option(help="A model directory, or default or sim. Repeat it to fuse models.")
]
Votes = Annotated[
    list[float] | None, Option(help="A fused model's weight; give one for each --model, or none.")
]
Classes = Annotated[str | None, Option(metavar="A,B", help="Only these labels.")]
RunDevice = Annotated[
    str | None, Option(help="auto, cpu, cuda, cuda:N, mps or another ONNX Runtime provider.")
]
Code = Annotated[
    str | None, Option(help="The code of a model of your own, as in train, to run it on PyTorch.")
]
TrainDevice = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Spread files over a Ray cluster.")]
Fps = Annotated[float | None, Option(help="The frame rate of video that has no timestamps.")]
Rotate = Annotated[
    float, Option(metavar="DEGREES", help="Turn the image clockwise first, so that it is upright.")
]
CaFile = Annotated[Path | None, Option(help="The certificates to trust for a stream over TLS.")]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
FiguresDirectory = Annotated[Path | None, Option(help="A directory for figures and JSON.")]


def split_names(values: list[str] | None) -> list[str]:
    """Flatten the values of an option that may be repeated or comma-separated."""
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]
