"""`stats`: the brightness and contrast of datasets."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product, repeat
from pathlib import Path
from typing import Any, NamedTuple

from nightmoves.core.arrays import UInt8Array
from nightmoves.core.errors import Failure, UsageError
from nightmoves.core.parallel import ProgressCallback, ignore_progress, map_files
from nightmoves.core.storage import StrPath, stage_files, validate_output_directory
from nightmoves.datasets.source import locate_listed_videos
from nightmoves.light.darkening import Darkening
from nightmoves.light.enhancers import Enhancer
from nightmoves.light.statistics import CHANNELS, Histograms
from nightmoves.report.tables import write_json
from nightmoves.video.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, list_files, walk_files
from nightmoves.video.images import read_image
from nightmoves.video.reader import VideoReader
from nightmoves.video.source import VideoSource

type _Variant = tuple[Darkening | None, Enhancer | None]


class FileSample(NamedTuple):
    image: UInt8Array
    """The file's middle frame."""
    histograms: Histograms
    """Accumulated over all frames of the file."""


@dataclass
class VariantStatistics:
    """The histograms of one dataset after an optional darkening and an optional enhancer."""

    dataset: str
    darkening: str | None
    enhancer: str | None
    files: int = 0
    histograms: Histograms = field(default_factory=Histograms)
    sample: FileSample | None = None
    """The dataset's middle file."""

    @property
    def name(self) -> str:
        darkening = self.darkening and f"dark ({self.darkening})"
        return ", ".join(filter(None, [self.dataset, darkening, self.enhancer]))

    def to_dict(self) -> dict[str, Any]:
        histograms = self.histograms
        return {
            "name": self.name,
            "dataset": self.dataset,
            "darkening": self.darkening,
            "enhancer": self.enhancer,
            "files": self.files,
            "frames": histograms.frames,
            "contrast": histograms.contrast,
            "mean": dict(zip(CHANNELS, histograms.mean.tolist(), strict=True)),
            "deviation": dict(zip(CHANNELS, histograms.deviation.tolist(), strict=True)),
            "histogram": dict(zip(CHANNELS, histograms.counts.tolist(), strict=True)),
        }


@dataclass(frozen=True)
class StatsResult:
    rows: list[VariantStatistics]
    failed: list[Failure]


def stats(
    data: StrPath | Sequence[StrPath],
    *,
    beside: Sequence[StrPath] = (),
    darken: Sequence[str] = (),
    enhance: Sequence[str] = (),
    root: StrPath | None = None,
    seed: int = 0,
    out: StrPath | None = None,
    fps: float | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> StatsResult:
    """Measure every frame of each directory, list or file, raw and after `darken` and `enhance`.

    The datasets in `beside` are already dark, so they are enhanced but not darkened.
    """
    directory = None if out is None else validate_output_directory(out, overwrite=overwrite)
    darkenings = [None, *(Darkening(mode, seed) for mode in darken)]
    enhancers = [None, *map(Enhancer, enhance)]
    data_paths = [data] if isinstance(data, str | os.PathLike) else data
    paths = [VideoSource.from_address(path, fps).path for path in (*beside, *data_paths)]
    basenames = [path.resolve().name for path in paths]
    file_lists = [_list_dataset_files(path, root) for path in paths]
    result = StatsResult([], [])
    for index, (path, basename, files) in enumerate(zip(paths, basenames, file_lists, strict=True)):
        name = basename if basenames.count(basename) == 1 else str(path)
        variants = list(product([None] if index < len(beside) else darkenings, enhancers))
        dataset_result = _measure_dataset(name, files, variants, fps, progress)
        result.rows.extend(dataset_result.rows)
        result.failed.extend(dataset_result.failed)
    if directory and result.rows:
        with stage_files(directory) as staging_directory:
            write_json(staging_directory / "stats.json", [row.to_dict() for row in result.rows])
            _write_figures(result.rows, staging_directory)
    return result


def _list_dataset_files(path: Path, root: StrPath | None) -> dict[Path, str]:
    """Map each file to the name from which `darken` would seed its darkening parameters."""
    if not path.exists():
        raise UsageError(f"{path} does not exist")
    if path.is_dir():
        files = list_files(path) or list(walk_files(path, IMAGE_SUFFIXES))
        if not files:
            raise UsageError(f"{path} holds no videos or images")
        return {file: file.relative_to(path).as_posix() for file in files}
    if path.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
        return {path: path.name}
    return {file: "/".join(file.parts[-2:]) for file in locate_listed_videos(path, root)}


def _measure_dataset(
    name: str,
    files: dict[Path, str],
    variants: Sequence[_Variant],
    fps: float | None,
    progress: ProgressCallback,
) -> StatsResult:
    rows = [
        VariantStatistics(
            name, darkening.mode if darkening else None, enhancer.method if enhancer else None
        )
        for darkening, enhancer in variants
    ]
    failures = []
    results = map_files(
        lambda path: _measure_file(path, files[path], variants, fps), list(files), name, progress
    )
    for index, result in enumerate(results):
        if isinstance(result, Failure):
            failures.append(result)
            continue
        for row, sample in zip(rows, result, strict=True):
            row.files += 1
            row.histograms.add_histograms(sample.histograms)
            if row.sample is None or index <= len(files) // 2:
                row.sample = sample
    return StatsResult([row for row in rows if row.files], failures)


def _measure_file(
    path: Path, seed_name: str, variants: Sequence[_Variant], fps: float | None
) -> list[FileSample]:
    """Decode each frame once, and pass it through the stream of every variant in lockstep."""
    current_image: list[UInt8Array] = []
    streams = []
    for darkening, enhancer in variants:
        stream: Iterable[UInt8Array] = (current_image[0] for _ in repeat(None))
        stream = darkening.darken_images(stream, seed_name) if darkening else stream
        streams.append(iter(enhancer.enhance_images(stream) if enhancer else stream))
    totals = [Histograms() for _ in variants]
    middle_images: list[UInt8Array] = []
    for decoded_image, is_in_first_half in _iter_images(path, fps):
        current_image[:] = [decoded_image]
        images = [next(stream) for stream in streams]
        if is_in_first_half:
            middle_images = images
        for total, image in zip(totals, images, strict=True):
            total.add_histograms(Histograms.from_image(image))
    return list(map(FileSample, middle_images, totals, strict=True))


def _iter_images(path: Path, fps: float | None) -> Iterator[tuple[UInt8Array, bool]]:
    """Yield each RGB image of the file, and whether it is in the file's first half."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        yield read_image(path)[0], True
        return
    with VideoReader(VideoSource.from_address(path, fps)) as reader:
        for index, frame in enumerate(reader):
            yield frame.rgb(), index <= reader.expected_frame_count // 2


def _write_figures(rows: list[VariantStatistics], directory: Path) -> None:
    """Write those of the paper's Figures 3 to 8 for which `rows` has the variants."""
    from nightmoves.report.canvas import save_png_and_pdf
    from nightmoves.report.histograms import plot_histograms, plot_moments
    from nightmoves.report.image_grids import plot_image_grid

    def save_samples(stem: str, selected_rows: list[VariantStatistics]) -> None:
        samples = {row.name: row.sample for row in selected_rows if row.sample}
        histograms = {name: sample.histograms for name, sample in samples.items()}
        images = {name: sample.image for name, sample in samples.items()}
        save_png_and_pdf(plot_histograms(histograms, images), directory / stem)

    totals = {row.name: row.histograms for row in rows}
    save_png_and_pdf(plot_moments(totals), directory / "figure4-moments")
    save_png_and_pdf(plot_histograms(totals, {}), directory / "figure5-histograms")
    lit_datasets = {row.dataset for row in rows if row.darkening}
    unenhanced_rows = [row for row in rows if not row.enhancer]
    dark_rows = [row for row in rows if row.darkening or row.dataset not in lit_datasets]
    save_samples("figure6-datasets", [row for row in unenhanced_rows if not row.darkening])
    if lit_datasets:
        captioned_images = [
            (row.name, row.sample.image)
            for row in unenhanced_rows
            if row.sample and row.dataset in lit_datasets
        ]
        save_png_and_pdf(plot_image_grid(captioned_images), directory / "figure3-darkening")
        save_samples("figure7-real-and-synthetic", [row for row in dark_rows if not row.enhancer])
    if len(unenhanced_rows) < len(rows):
        save_samples("figure8-enhanced", dark_rows)
