"""The `enhance`, `darken`, `stats` and `kind` commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import nightmoves
from nightmoves.cli import options
from nightmoves.cli.output import (
    exit_on_failures,
    print_json,
    print_message,
    print_result,
    print_table,
    show_progress,
)
from nightmoves.cli.repeated_options import StrictCommand
from nightmoves.core.errors import Failure

if TYPE_CHECKING:
    from nightmoves.light.files import Conversion

app = Typer()
kind = Typer(help="Make weights for the KinD enhancer.", no_args_is_help=True)
app.add_typer(kind, name="kind")

InputPath = Annotated[
    Path, Argument(metavar="IN", help="An image, a video, or a directory of them.")
]
OutputPath = Annotated[Path, Argument(metavar="OUT", help="The file or directory to write.")]
KindDirectory = Annotated[Path, Option(help="The weights directory to write.")]


@app.command(cls=StrictCommand)
def enhance(
    source: InputPath,
    out: OutputPath,
    method: Annotated[str, Option(help="auto, gic, he, lime, bimef or kind.")] = "auto",
    gamma: Annotated[float | None, Option(help="For gic; 5 by default.")] = None,
    weights: Annotated[Path | None, Option(help="For kind: a weights directory.")] = None,
    compare: Annotated[
        bool, Option("--compare", help="Plot all methods to the image OUT.")
    ] = False,
    ray: options.Ray = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Brighten dark images and videos. The same command resumes a directory."""
    if compare:
        nightmoves.compare_enhancers(source, out, overwrite=overwrite)
        print_result(f"Wrote {out}")
        return
    with show_progress() as progress:
        results = nightmoves.enhance_files(
            source,
            out,
            method,
            gamma=gamma,
            weights=weights,
            fps=fps,
            ray=ray,
            overwrite=overwrite,
            progress=progress,
        )
    _report_conversions(results, out)


@app.command(cls=StrictCommand)
def darken(
    source: InputPath,
    out: OutputPath,
    mode: Annotated[str, Option(help="gamma, as in the paper, or a noisy sensor.")] = "gamma",
    gamma: Annotated[float | None, Option(help="A fixed gamma instead of a random one.")] = None,
    seed: options.Seed = 0,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make synthetic dark images and videos, and record the values used."""
    with show_progress() as progress:
        results = nightmoves.darken_files(
            source,
            out,
            mode,
            seed=seed,
            gamma=gamma,
            fps=fps,
            overwrite=overwrite,
            progress=progress,
        )
    _report_conversions(results, out)


def _report_conversions(results: Sequence[Conversion | Failure], out: Path) -> None:
    conversions = [result for result in results if not isinstance(result, Failure)]
    if len(results) > 1:
        skipped_count = sum(result.skipped for result in conversions)
        print_result(
            f"Wrote {len(conversions) - skipped_count} files to {out}"
            + f"; {skipped_count} already existed" * bool(skipped_count)
        )
    elif conversions:
        print_result(f"Wrote {conversions[0].target}")
    exit_on_failures(results)


@app.command(cls=StrictCommand)
def stats(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Directories, lists or files.")],
    enhance: Annotated[
        list[str] | None, Option(help="Also measure through these enhancers.")
    ] = None,
    darken: Annotated[list[str] | None, Option(help="Also measure darkened: gamma,sensor.")] = None,
    beside: Annotated[list[Path] | None, Option(help="A dark dataset, never darkened.")] = None,
    out: options.FiguresDirectory = None,
    json: options.Json = False,
    root: options.Root = None,
    seed: options.Seed = 0,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Means, deviations and histograms of red, green, blue and luma, on a scale of 0 to 1."""
    with show_progress() as progress:
        result = nightmoves.stats(
            data,
            beside=beside or (),
            darken=options.split_names(darken),
            enhance=options.split_names(enhance),
            root=root,
            seed=seed,
            out=out,
            fps=fps,
            overwrite=overwrite,
            progress=progress,
        )
    if json:
        for row in result.rows:
            print_json(row.to_dict())
    else:
        print_table(
            ["Data", "Files", "Frames", "Mean R G B Y", "Deviation R G B Y", "Contrast"],
            (
                [
                    row.name,
                    row.files,
                    histograms.frames,
                    *(
                        " ".join(f"{value:.3f}" for value in values)
                        for values in (histograms.mean, histograms.deviation, [histograms.contrast])
                    ),
                ]
                for row in result.rows
                for histograms in [row.histograms]
            ),
        )
    exit_on_failures(result.failed)


@kind.command("train", cls=StrictCommand)
def kind_train(
    out: KindDirectory,
    pairs: Annotated[
        Path | None, Argument(help="A directory with low/ and high/; simulated if omitted.")
    ] = None,
    steps: Annotated[int, Option(min=1, help="Steps for the restoration network.")] = 3000,
    full_width: Annotated[
        bool, Option("--full-width", help="The paper's 31 MB restoration network.")
    ] = False,
    seed: options.Seed = 0,
    device: options.TrainDevice = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Train KinD's three networks on pairs of dark and well-lit images."""
    with show_progress() as progress:
        nightmoves.train_kind(
            pairs,
            out,
            steps=steps,
            full_width=full_width,
            seed=seed,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    print_result(f"Wrote {out}")


@kind.command("import", cls=StrictCommand)
def kind_import(
    checkpoints: Annotated[Path, Argument(help="The official checkpoint directory.")],
    out: KindDirectory,
    overwrite: options.Overwrite = False,
) -> None:
    """Convert the official TensorFlow checkpoints. TensorFlow is not needed."""
    if not nightmoves.import_kind(checkpoints, out, overwrite=overwrite):
        print_message(
            "warning: there is no restoration checkpoint, so these weights do not remove noise"
        )
    print_result(f"Wrote {out}")
