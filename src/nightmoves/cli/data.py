"""The command `simulate`, and the `dataset` commands."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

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
from nightmoves.core.errors import UsageError

if TYPE_CHECKING:
    from nightmoves.datasets.audit import DatasetAudit

app = Typer()
dataset = Typer(description="Check, split, build and export datasets.", no_args_is_help=True)
app.add_typer(dataset, name="dataset")

ClassDirectories = Annotated[
    Path, Option(description="The directory of class directories to write.")
]
AvailableOnly = Annotated[
    bool, Option("--available-only", description="Use only the listed clips that are on disk.")
]
_MAX_PRINTED_FAULTS = 20  # of each kind


@app.command(cls=StrictCommand)
def simulate(
    out: ClassDirectories,
    clips: Annotated[int, Option(ge=1, description="Clips of each class.")] = 10,
    classes: options.Classes = None,
    seed: options.Seed = 0,
    size: Annotated[str, Option(metavar="WxH", description="The frame's size.")] = "320x240",
    fps: Annotated[float, Option(description="Frames a second.")] = 30,
    daylight: Annotated[
        bool, Option("--daylight", description="The same scenes, well lit.")
    ] = False,
    ground_truth: Annotated[
        bool,
        Option("--ground-truth", description="Add daylight frames, depth and COCO annotations."),
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write labelled clips of simulated people."""
    if not (match := re.fullmatch(r"(\d+)[xX×](\d+)", size.strip())):
        raise UsageError(f"--size must be like 320x240, not {size!r}")
    with show_progress() as progress:
        paths = nightmoves.simulate(
            out,
            clips=clips,
            classes=classes,
            seed=seed,
            size=(int(match[1]), int(match[2])),
            fps=fps,
            daylight=daylight,
            ground_truth=ground_truth,
            overwrite=overwrite,
            progress=progress,
        )
    print_result(f"Wrote {len(paths)} clips to {out}")


@dataset.command(cls=StrictCommand)
def check(
    data: options.DataPath,
    out: options.FiguresDirectory = None,
    json: options.Json = False,
    split: Annotated[int | None, Option(description="Only this split, not all.")] = None,
    root: options.Root = None,
    labels: options.Labels = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Count the clips, and find missing, broken, duplicate and leaking ones. Exits 1 on a fault."""
    with show_progress() as progress:
        source = nightmoves.Data(data, split, root, labels, fps)
        audit = nightmoves.check_dataset(source, out=out, overwrite=overwrite, progress=progress)
    if json:
        print_json(asdict(audit))
    else:
        _print_audit(audit)
    raise Exit(not audit.ok)


def _print_audit(audit: DatasetAudit) -> None:
    splits = audit.splits.values()
    rows = [
        [
            label,
            count,
            *(f"{split.train.get(label, 0)}/{split.test.get(label, 0)}" for split in splits),
        ]
        for label, count in audit.per_class.items()
    ]
    totals = (f"{sum(split.train.values())}/{sum(split.test.values())}" for split in splits)
    header = ["Class", "Clips", *(f"Split {number} train/test" for number in audit.splits)]
    print_table(header, [*rows, ["All", audit.clips, *totals]])
    print_result()
    print_result(f"{audit.groups} groups; {audit.ungrouped} clips have none")
    durations = ", ".join(f"{name} {value:.1f}" for name, value in audit.seconds.items())
    print_result(f"Seconds: {durations}")
    for video_format, count in audit.formats.items():
        print_result(f"{count} clips are {video_format}")
    faults = {
        "Missing": audit.missing,
        "Broken": [f"{failure.video}: {failure.error}" for failure in audit.broken],
        "Duplicates": [" = ".join(paths) for paths in audit.duplicates],
    }
    for number, split in audit.splits.items():
        faults[f"Groups on both sides of split {number}"] = split.shared_groups
        faults[f"Clips on both sides of split {number}"] = split.shared_clips
    for heading, items in faults.items():
        if items:
            print_result(f"{heading}: {len(items)}")
        for item in items[:_MAX_PRINTED_FAULTS]:
            print_result(f"  {item}")
        if len(items) > _MAX_PRINTED_FAULTS:
            print_result("  ... (--json lists all)")
    if audit.ok:
        print_result("No faults found")


@dataset.command("split", cls=StrictCommand)
def split_dataset(
    data: options.DataPath,
    out: Annotated[Path, Option(description="The directory of lists to write; best inside DATA.")],
    seed: options.Seed = 0,
    root: options.Root = None,
    labels: options.Labels = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write three balanced 70/30 splits that keep each group on one side."""
    splits = nightmoves.split_dataset(
        nightmoves.Data(data, None, root, labels), out, seed=seed, overwrite=overwrite
    )
    rows = ([number, len(split.train), len(split.test)] for number, split in enumerate(splits, 1))
    print_table(["Split", "Train", "Test"], rows)
    if ungrouped_count := sum(clip.group is None for clip in splits[0].train + splits[0].test):
        print_message(
            f"warning: {ungrouped_count} clips have no group, so similar ones may be on both sides"
        )
    clips_root = root or (data if data.is_dir() else data.parent)
    print_result(f"Use them as: {out} --root {clips_root} --split 1")


@dataset.command(cls=StrictCommand)
def build(
    table: Annotated[
        Path, Argument(description="A CSV with video,start,end,label and maybe group.")
    ],
    out: ClassDirectories,
    root: Annotated[
        Path | None, Option(description="Where the footage is, if not below the table.")
    ] = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Cut raw footage into labelled 320x240 clips at 30 fps, in ARID's layout."""
    with show_progress() as progress:
        results = nightmoves.build_dataset(
            table, out, root=root, fps=fps, overwrite=overwrite, progress=progress
        )
    print_result(f"{sum(isinstance(result, Path) for result in results)} clips are in {out}")
    exit_on_failures(results)


@dataset.command(cls=StrictCommand)
def skeletons(
    data: options.DataPath,
    out: Annotated[Path, Option(description="The annotation file to write, such as arid.pkl.")],
    test: Annotated[
        Path | None, Option(description="The test clips, if DATA has no split lists.")
    ] = None,
    split: Annotated[int | None, Option(description="Only this split, not all.")] = None,
    root: options.Root = None,
    labels: options.Labels = None,
    available_only: AvailableOnly = False,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write every frame's keypoints, with labels and splits, for PYSKL and MMAction2."""
    from nightmoves.datasets.source import format_clip_counts

    with show_progress() as progress:
        result = nightmoves.export_skeletons(
            nightmoves.Data(data, split, root, labels, fps, available_only),
            out,
            test=test and nightmoves.Data(test, None, root, labels, fps, available_only),
            overwrite=overwrite,
            progress=progress,
        )
    if result.used_clips:
        print_table(["Split", "Clips"], result.splits.items())
        counts = format_clip_counts(result.used_clips, result.listed_clips)
        print_result(f"Wrote {counts} to {out}, and the class names to {result.labels_path}")
    if result.without_person:
        print_message(
            f"warning: no person was found in {len(result.without_person)} clips, such as "
            f"{result.without_person[0]}; their keypoints are zeros"
        )
    exit_on_failures(result.failed)
