"""The commands `predict`, `evaluate` and `explain`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import nightmoves
from nightmoves.cli import options
from nightmoves.cli.data import AvailableOnly
from nightmoves.cli.evaluation_output import (
    print_comparison,
    print_evaluation,
    print_event_evaluation,
)
from nightmoves.cli.output import (
    exit_on_failures,
    print_json,
    print_message,
    print_result,
    show_progress,
)
from nightmoves.cli.repeated_options import StrictCommand
from nightmoves.core.errors import Failure, UsageError

if TYPE_CHECKING:
    from nightmoves.inference.model import Model
    from nightmoves.inference.prediction import Recogniser

app = Typer()


@app.command(cls=StrictCommand)
def predict(
    videos: Annotated[
        list[Path] | None, Argument(metavar="VIDEO...", description="Files or directories.")
    ] = None,
    model: options.ModelNames = None,
    vote: options.Votes = None,
    classes: options.Classes = None,
    json: options.Json = False,
    list_paths: Annotated[
        list[Path] | None,
        Option("--list", description="Also the clips that a list names. Repeatable."),
    ] = None,
    root: options.Root = None,
    submission: Annotated[Path | None, Option(description="Write a UG2+ submission zip.")] = None,
    track: Annotated[
        str, Option(description="The submission's UG2+ track: 2.1 (2021) or 2.2 (2022).")
    ] = "2.2",
    device: options.RunDevice = None,
    arch: options.Code = None,
    ray: options.Ray = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Name the action in each clip."""
    paths = list(videos or ())
    for list_path in list_paths or ():
        from nightmoves.datasets.source import locate_listed_videos

        paths += locate_listed_videos(list_path, root)
    if not paths:
        raise UsageError("pass at least one video or directory")
    if submission and classes:
        raise UsageError("--track determines the classes of a submission, so omit --classes")
    recogniser = _load_recogniser(model, vote, device, arch)
    has_failures = False
    with show_progress() as progress:
        for result in (
            nightmoves.submit(
                paths,
                submission,
                track=track,
                fps=fps,
                model=recogniser,
                ray=ray,
                overwrite=overwrite,
                progress=progress,
            )
            if submission
            else nightmoves.predict_all(
                paths, model=recogniser, classes=classes, fps=fps, ray=ray, progress=progress
            )
        ):
            if json:
                fields = asdict(result)
                print_json({key: value for key, value in fields.items() if value is not None})
            if isinstance(result, Failure):
                has_failures = True
                print_message(f"error: {result.video}: {result.error}")
            elif not json:
                suffix = "" if result.sure else " (not sure)"
                print_result(f"{result.video}: {result.label} {result.score:.0%}{suffix}")
    raise Exit(has_failures)


@app.command(cls=StrictCommand)
def evaluate(
    data: options.DataPath,
    model: options.ModelNames = None,
    vote: options.Votes = None,
    classes: options.Classes = None,
    predictions: Annotated[
        list[Path] | None,
        Option(description="Score another tool's CSV or JSON Lines. Repeat it for a paired test."),
    ] = None,
    out: options.FiguresDirectory = None,
    events: Annotated[
        bool, Option("--events", description="Score `scan` against a table of timed labels.")
    ] = False,
    json: options.Json = False,
    split: options.Split = None,
    root: options.Root = None,
    labels: options.Labels = None,
    available_only: AvailableOnly = False,
    device: options.RunDevice = None,
    arch: options.Code = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a model on labelled clips. Clips that it was trained on are scored separately."""
    if events:
        _reject_options(
            "--events",
            vote=vote,
            predictions=predictions,
            split=split,
            labels=labels,
            available_only=available_only or None,
            arch=arch,
        )
        if model and len(model) > 1:
            raise UsageError(f"--events takes one --model, not {len(model)}")
        with show_progress() as progress:
            event_evaluation = nightmoves.evaluate_events(
                data,
                model=_load_models(model, device, None)[0],
                classes=classes,
                root=root,
                fps=fps,
                out=out,
                overwrite=overwrite,
                progress=progress,
            )
        print_event_evaluation(event_evaluation, json=json)
        return
    dataset = nightmoves.Data(data, split, root, labels, fps, available_only)
    if predictions:
        _reject_options("--predictions", model=model, vote=vote, arch=arch)
    if predictions and len(predictions) > 1:
        results = nightmoves.compare_predictions(
            dataset, predictions, classes=classes, out=out, overwrite=overwrite
        )
        print_comparison(results, json=json, available_only=available_only)
        return
    with show_progress() as progress:
        evaluation = nightmoves.evaluate(
            dataset,
            model="default" if predictions else _load_recogniser(model, vote, device, arch),
            predictions=predictions[0] if predictions else None,
            classes=classes,
            out=out,
            overwrite=overwrite,
            progress=progress,
        )
    print_evaluation(evaluation, json=json, available_only=available_only)


@app.command(cls=StrictCommand)
def explain(
    videos: Annotated[
        list[Path], Argument(metavar="VIDEO...", description="Files or directories.")
    ],
    out: Annotated[
        Path, Option(description="A figure such as cam.png or cam.pdf, or a video such as cam.mp4.")
    ],
    model: Annotated[list[str] | None, Option(description="Repeat it to compare models.")] = None,
    enhance: Annotated[
        list[str] | None, Option(description="Compare enhancers: none,gic,lime.")
    ] = None,
    label: Annotated[
        str | None,
        Option("--label", "--class", description="Draw the maps of this label, not the answer's."),
    ] = None,
    device: options.RunDevice = None,
    arch: options.Code = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw where a model looked, over the brightened clip."""
    with show_progress() as progress:
        results = nightmoves.explain(
            videos,
            out,
            models=_load_models(model, device, arch),
            enhancers=options.split_names(enhance) or ["none"],
            label=label,
            fps=fps,
            overwrite=overwrite,
            progress=progress,
        )
    panels = [result for result in results if not isinstance(result, Failure)]
    for panel in panels:
        print_result(f"{panel.title}: {panel.heat.summary}")
    if panels:
        print_message(f"Wrote {out}")
    exit_on_failures(results)


def _reject_options(mode: str, **values: object) -> None:
    """Raise `UsageError` if any of `values`, which the option `mode` would ignore, is not None."""
    names = [f"--{name.replace('_', '-')}" for name, value in values.items() if value is not None]
    if names:
        raise UsageError(f"{mode} cannot be combined with {', '.join(names)}")


def _load_models(names: list[str] | None, device: str | None, arch: str | None) -> list[Model]:
    models = [nightmoves.Model(name, device=device, arch=arch) for name in names or ["default"]]
    if arch and not any(model.card.is_custom for model in models):
        raise UsageError("--arch names the code of a custom model, but no --model is one")
    return models


def _load_recogniser(
    names: list[str] | None, votes: list[float] | None, device: str | None, arch: str | None
) -> Recogniser:
    models = _load_models(names, device, arch)
    return nightmoves.Fusion(models, votes=votes or None) if votes or len(models) > 1 else models[0]
