"""Detector accuracy on held-out frames: detector.py DATA [ROWS [GRAPH]]

Frames are resized to a short side of ROWS pixels. The people in `cctv` are model-labelled, by DETR.
"""

import csv
import json
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.core.geometry import compute_box_iou
from nightmoves.light.sensor import Sensor, SensorSimulator, to_linear
from nightmoves.tracking.detector import DETECTOR_GRAPH_PATH, PersonDetector
from nightmoves.training.people.footage import ARID_TRAINING_GROUPS, parse_arid_group
from nightmoves.training.people.photographs import read_photographs
from nightmoves.video.codec import compress_frames
from nightmoves.video.frames import ArrayFrame, sample_frames
from nightmoves.video.images import read_image
from nightmoves.video.reader import VideoReader

SCORE_THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
MIN_LABEL_SCORE = 0.95
MIN_HEIGHT_FRACTION = 0.15
RECALL_IOU = 0.4
PRECISION_IOU = 0.3
FALL_SECONDS = 2.0


@dataclass(frozen=True)
class LabelledImage:
    """An image with normalised xyxy boxes: `required` for recall, `all_people` for precision."""

    image: UInt8Array
    required: FloatArray
    all_people: FloatArray


@dataclass(frozen=True)
class DetectorBenchmark:
    detector: PersonDetector
    short_side: int

    def detect_people(self, image: UInt8Array) -> tuple[FloatArray, FloatArray]:
        """Return normalised xyxy boxes and their scores."""
        frame = ArrayFrame(0, image)
        width, height = (round(side * self.short_side / min(frame.size)) for side in frame.size)
        xyxy, confidence = self.detector(frame.luma((width, height)))
        return xyxy / ((width, height) * 2), confidence

    def print_accuracy(self, name: str, samples: Iterable[LabelledImage]) -> None:
        best_scores: list[float] = []
        boxes: list[tuple[float, bool]] = []
        for sample in samples:
            xyxy, scores = self.detect_people(sample.image)
            best_scores += list(
                ((compute_box_iou(sample.required, xyxy) >= RECALL_IOU) * scores).max(1, initial=0)
            )
            boxes += zip(
                scores,
                (compute_box_iou(xyxy, sample.all_people) >= PRECISION_IOU).any(1),
                strict=True,
            )
        scores, is_correct = np.array(sorted(boxes, reverse=True)).T
        person_scores = np.array(best_scores)
        print_row(
            f"{name}: recall",
            [format_rate(person_scores >= threshold) for threshold in SCORE_THRESHOLDS],
        )
        print_row(
            f"{name}: precision",
            [format_rate(is_correct[scores >= threshold]) for threshold in SCORE_THRESHOLDS],
        )
        min_score = scores[is_correct.cumsum() >= 0.9 * np.arange(1, len(is_correct) + 1)].min(
            initial=1
        )
        print_row(
            f"{name}: recall at 90% precision",
            [format_rate(person_scores >= min_score), f"at {min_score:.2f}"],
        )

    def print_detection_rate(self, name: str, images: Iterable[UInt8Array]) -> None:
        best_scores = np.array([self.detect_people(image)[1].max(initial=0) for image in images])
        print_row(
            f"{name}: frames with a box",
            [format_rate(best_scores >= threshold) for threshold in SCORE_THRESHOLDS],
        )


def format_rate(hits: Array) -> str:
    return f"{hits.sum() / max(len(hits), 1):.1%} {int(hits.sum())}/{len(hits)}"


def print_row(name: str, cells: Iterable[str]) -> None:
    print(f"{name:<48}", *(f"{cell:>16}" for cell in cells), flush=True)


def read_frames(video: Path, rate: float, start: float = 0) -> Iterator[UInt8Array]:
    with VideoReader(video) as reader:
        yield from (
            frame.rgb() for frame in sample_frames(reader, rate) if frame.time >= start - 1e-3
        )


def darken_image(rgb: UInt8Array, seed: int) -> UInt8Array:
    rng = np.random.default_rng(seed)
    grey = ArrayFrame(0, rgb).luma((rgb.shape[1] // 2 * 2, rgb.shape[0] // 2 * 2))
    return SensorSimulator(Sensor.from_rng(rng), rng).simulate_frame(
        to_linear(grey.round().astype(np.uint8))
    )


def read_cctv_images(data: Path) -> Iterator[LabelledImage]:
    for name, labels in json.loads((data / "cctv/people.json").read_text("utf-8")).items():
        people = np.reshape(labels["people"], (-1, 5))
        xyxy = np.c_[people[:, :2], people[:, :2] + people[:, 2:4]]
        required = (people[:, 4] > MIN_LABEL_SCORE) & (people[:, 3] >= MIN_HEIGHT_FRACTION)
        image = next(read_frames(data / "cctv" / name, 1000, labels["time"]))
        yield LabelledImage(image, xyxy[required], xyxy)


def read_held_out_images(data: Path, *sources: str) -> Iterator[LabelledImage]:
    for annotation in read_photographs(data / "people", held_out=True):
        if annotation.source in sources:
            image = read_image(data / "people" / annotation.file)[0]
            people, crowds = (
                boxes / (image.shape[1::-1] * 2)
                for boxes in (annotation.people, annotation.ignored)
            )
            required = people[:, 3] - people[:, 1] >= MIN_HEIGHT_FRACTION
            yield LabelledImage(image, people[required], np.vstack([people, crowds]))


def measure_lying_people(benchmark: DetectorBenchmark, data: Path) -> None:
    with (data / "home/falls.csv").open() as table:
        for fall in csv.DictReader(table):
            start = min(float(fall["start"]) + FALL_SECONDS, float(fall["end"]))
            lying = list(read_frames(data / "home" / fall["video"], 5, start))
            dark = [darken_image(image, seed) for seed, image in enumerate(lying)]
            benchmark.print_detection_rate(f"{fall['video']}, lit and dark", lying + dark)


def main(data: str, short_side: str = "256", graph: str | Path = DETECTOR_GRAPH_PATH) -> None:
    directory = Path(data)
    benchmark = DetectorBenchmark(PersonDetector(Path(graph)), int(short_side))
    print_row("score", map(str, SCORE_THRESHOLDS))
    labelled = {
        "cctv": list(read_cctv_images(directory)),
        "coco": list(read_held_out_images(directory, "coco")),
    }
    for name, lit in labelled.items():
        benchmark.print_accuracy(name, lit)
        dark = (
            LabelledImage(darken_image(item.image, index), item.required, item.all_people)
            for index, item in enumerate(lit)
        )
        benchmark.print_accuracy(f"{name}, dark", dark)
    held_out = [
        clip
        for clip in directory.glob("arid6/train/*/*")
        if parse_arid_group(clip) not in ARID_TRAINING_GROUPS
    ]
    benchmark.print_detection_rate(
        "arid6, held-out groups", (item for clip in held_out for item in read_frames(clip, 3))
    )
    measure_lying_people(benchmark, directory)

    for source in ("animals", "voc"):
        benchmark.print_detection_rate(
            f"{source}, no people", (item.image for item in read_held_out_images(directory, source))
        )
    benchmark.print_detection_rate(
        "cars from above", read_frames(directory / "daylight/car-detection.mp4", 3)
    )
    empty = [frame.image for frame in labelled["cctv"] if not len(frame.all_people)]
    empty.append(next(read_frames(directory / "daylight/one-by-one-person-detection.mp4", 1)))
    recorded = (
        compress_frames(
            darken_image(image, seed)[None],
            "mpeg4" if seed % 2 else "libx264",
            4 if seed % 2 else 23,
        )[0]
        for seed, image in enumerate(empty * 20)
    )
    benchmark.print_detection_rate(f"{len(empty)} empty scenes, dark, compressed", recorded)

    for width, height in ((224, 160), (448, 256)):
        luma = ArrayFrame(0, empty[0]).luma((width, height))
        seconds = []
        for _ in range(100):
            start_time = time.thread_time()
            benchmark.detector(luma)
            seconds.append(time.thread_time() - start_time)
        print(f"{width}×{height}: {1000 * np.median(seconds):.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
