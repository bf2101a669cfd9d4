"""How well `scan` finds and names actions: scan_accuracy.py CLIPS DAYLIGHT [EVERY_NTH_CLIP]

CLIPS holds class directories of small real clips, which are scanned with `sim`. It was not trained
on them. The DAYLIGHT videos are scanned with `default`.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from analysis import find_events
from measure import print_row

import nightmoves
from nightmoves.core.arrays import Array
from nightmoves.core.geometry import Box
from nightmoves.core.labels import GENERIC_LABELS
from nightmoves.core.parallel import map_in_order
from nightmoves.datasets.clips import Clip, list_labels
from nightmoves.events.event import Event
from nightmoves.light.darkening import Darkening
from nightmoves.simulation import ACTIONS
from nightmoves.simulation.scenes import Perform, Person, Scene, Viewpoint, render_scene
from nightmoves.video.frames import Frame, iter_array_frames, sample_frames
from nightmoves.video.reader import read_frames

FPS = 15
STILL_FRAME_COUNT = 15
SIZE = (1280, 720)
MIN_TEMPORAL_IOU = 0.3
# Title, clips in one frame, scale, and whether the frame's noise covers the clips.
LAYOUTS = [
    ("one at a time", 1, 1, False),
    ("two at a time", 2, 1, False),
    ("two, with noise over them", 2, 1, True),
    ("two, a third the size", 2, 1 / 3, False),
]
MODEL = nightmoves.Model("sim")


def detect_events(frames: Iterable[Frame], classes: Iterable[str]) -> list[Event]:
    return find_events(frames, MODEL, tuple(classes))


def match_event(events: list[Event], start: float, end: float) -> tuple[bool, str]:
    """Whether an event reaches `MIN_TEMPORAL_IOU`, and the label of the best event."""

    def compute_iou(event: Event) -> float:
        overlap_seconds = min(end, event.end) - max(start, event.start)
        return overlap_seconds / (max(end, event.end) - min(start, event.start))

    best = max(events, key=compute_iou, default=None)
    return (compute_iou(best) >= MIN_TEMPORAL_IOU, best.label) if best else (False, "")


@cache
def create_background() -> tuple[Array, Array]:
    """A dark textured background, and sensor noise of twice its height to crop frames from."""
    rng = np.random.default_rng(0)
    background = 12 + 3 * cv2.resize(rng.normal(size=(18, 32)), SIZE, interpolation=cv2.INTER_CUBIC)
    return background.astype(np.int16), np.rint(rng.normal(0, 1.5, (2 * SIZE[1], SIZE[0]))).astype(
        np.int16
    )


def read_luma(clip: Clip, scale: float) -> list[Array]:
    frames = sample_frames(read_frames(clip.path), FPS)
    return [
        np.rint(frame.luma((round(frame.size[0] * scale), round(frame.size[1] * scale))))
        for frame in frames
    ]


def scan_composite(
    clips: list[Clip], scale: float, add_noise: bool, classes: Iterable[str]
) -> list[tuple[bool, str]]:
    """Scan the clips side by side in a large noisy frame, padded with their first and last frames.

    With `add_noise`, the frame's noise covers the clips too.
    """
    rng, (background, noise) = np.random.default_rng(len(clips[0].path.name)), create_background()
    videos = [read_luma(clip, scale) for clip in clips]
    corners = [
        (int(rng.integers(20, 100)) + 760 * position, int(rng.integers(20, 440)))
        for position in range(len(clips))
    ]
    boxes = [
        Box(*corner, *video[0].shape[::-1]) for corner, video in zip(corners, videos, strict=True)
    ]

    def render_images() -> Iterator[Array]:
        for index in range(-STILL_FRAME_COUNT, max(map(len, videos)) + STILL_FRAME_COUNT):
            frame_noise = noise[rng.integers(SIZE[1]) :][: SIZE[1]]
            image = cv2.add(background, frame_noise, dtype=cv2.CV_8U)
            for box, video in zip(boxes, videos, strict=True):
                clip_image = video[min(max(index, 0), len(video) - 1)]
                box.crop_image(image)[:] = np.clip(
                    clip_image + add_noise * box.crop_image(frame_noise), 0, 255
                )
            yield image

    events, start = (
        detect_events(iter_array_frames(render_images(), FPS), classes),
        STILL_FRAME_COUNT / FPS,
    )
    return [
        match_event(
            [event for event in events if event.box.compute_gap(box) < 0],
            start,
            start + len(video) / FPS,
        )
        for box, video in zip(boxes, videos, strict=True)
    ]


def print_accuracy(name: str, true_labels: list[str], results: list[tuple[bool, str]]) -> None:
    is_correct = [
        label == true_label for true_label, (_, label) in zip(true_labels, results, strict=True)
    ]
    print_row(
        name,
        len(true_labels),
        float(np.mean([is_detected for is_detected, _ in results])),
        float(np.mean(is_correct)),
    )


def measure_real_clips(directory: str, clip_stride: int) -> None:
    clips = nightmoves.Data(directory).list_clips("train")[::clip_stride]
    classes, true_labels = list_labels(clips), [clip.label for clip in clips]
    print_row("Six-way", "Clips", "Found", "Right")
    predicted_labels = [
        prediction.label
        for prediction in nightmoves.predict_all(
            [clip.path for clip in clips], model=MODEL, classes=classes
        )
    ]
    print_accuracy(
        "predict on bare clips", true_labels, [(True, label) for label in predicted_labels]
    )
    bare_results = list(
        map_in_order(
            lambda clip: match_event(detect_events(read_frames(clip.path), classes), 0, 2.3), clips
        )
    )
    print_accuracy("scan on bare clips, against predict", predicted_labels, bare_results)
    order = np.random.default_rng(0).permutation(len(clips))
    for name, clips_per_frame, *layout_options in LAYOUTS:
        batches = [
            ([clips[i] for i in order[position : position + clips_per_frame]], *layout_options)
            for position in range(0, len(clips), clips_per_frame)
        ]
        results = [
            result
            for batch_results in map_in_order(
                lambda batch: scan_composite(*batch, classes), batches
            )
            for result in batch_results
        ]
        print_accuracy(name, [true_labels[i] for i in order], results)


def measure_infrared(count: int) -> None:
    """Simulated: grey, from a camera 4.5 m up and 8 m away."""
    actions = [
        action
        for action in ACTIONS
        if action.label in ("Jump", "Run", "Sit", "Stand", "Turn", "Walk")
    ]

    def scan_scene(index: int) -> tuple[bool, str]:
        script = [Perform(actions[index % 6].perform, 2.2)]
        person = Person((0, 0), script, start=0.7, facing=2.4 * index, detailed=False)
        scene = Scene([person], 3.6, camera=Viewpoint((0, -8, 4.5)), seed=index)
        images = (frame.picture for frame in render_scene(scene, (640, 360), FPS, colour=False))
        return match_event(
            detect_events(iter_array_frames(images, FPS), [action.label for action in actions]),
            0.7,
            2.9,
        )

    true_labels = [actions[index % 6].label for index in range(count)]
    print_accuracy(
        "simulated infrared, high camera", true_labels, list(map_in_order(scan_scene, range(count)))
    )


def measure_daylight(directory: str) -> None:
    model = nightmoves.Model()
    for name, fps in (("one-by-one-person-detection.mp4", 10), ("car-detection.mp4", 12.5)):
        path = Path(directory, name)
        for mode in (None, "gamma", "sensor") if "person" in name else (None,):
            images = (frame.rgb() for frame in read_frames(path))
            frames = (
                iter_array_frames(Darkening(mode).darken_images(images, name), fps)
                if mode
                else read_frames(path)
            )
            events = find_events(frames, model, model.labels)
            action_summary = " ".join(
                f"{event.label} {event.start:.0f}-{event.end:.0f}"
                for event in events
                if event.label not in GENERIC_LABELS
            )
            print_row(
                name,
                mode or "as it is",
                dict(Counter(event.label for event in events)),
                action_summary,
            )


if __name__ == "__main__":
    clip_stride = int(sys.argv[3]) if sys.argv[3:] else 1
    measure_real_clips(sys.argv[1], clip_stride)
    measure_infrared(60 // clip_stride)
    measure_daylight(sys.argv[2])
