"""Simulated night recordings: dark, noisy, and encoded with a keyframe every two seconds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

from nightmoves.core.arrays import Array
from nightmoves.core.geometry import Size
from nightmoves.simulation.scenes import Person, Scene, WalkTo, render_scene

FPS = 25
GOP_SECONDS = 2
_RENDER_SIZE = (640, 360)
_LOW_LATENCY_OPTIONS = {"preset": "veryfast", "tune": "zerolatency"}
_X265_OPTIONS = {"preset": "ultrafast", "x265-params": "log-level=none:scenecut=0"}


def make_bitrate_options(kilobits: int, buffer_seconds: float = 2) -> dict[str, str]:
    rate = f"{kilobits}k"
    return {"b": rate, "maxrate": rate, "bufsize": f"{round(buffer_seconds * kilobits)}k"}


def list_encoders(kilobits: int) -> dict[str, tuple[str, dict[str, str]]]:
    padded = {"nal-hrd": "cbr", **make_bitrate_options(kilobits, 0.25)}
    return {
        "H.264, constant": ("libx264", _LOW_LATENCY_OPTIONS | make_bitrate_options(kilobits)),
        "H.264, constant and padded": ("libx264", _LOW_LATENCY_OPTIONS | padded),
        "H.264, constant, B-frames": (
            "libx264",
            {"preset": "veryfast"} | make_bitrate_options(kilobits),
        ),
        "H.264, variable": ("libx264", _LOW_LATENCY_OPTIONS | {"crf": "26"}),
        "H.264, variable, B-frames": ("libx264", {"preset": "veryfast", "crf": "23"}),
        "H.265, constant": (
            "libx265",
            _X265_OPTIONS | {"tune": "zerolatency"} | make_bitrate_options(kilobits // 2),
        ),
        "H.265, variable, B-frames": ("libx265", _X265_OPTIONS | {"crf": "26"}),
    }


@dataclass(frozen=True)
class Passage:
    """A person who crosses the image from left to right."""

    start: float
    seconds: float
    metres: float
    """Length of the visible part of the path. The rest is masked out."""
    distance: float = 9.0
    contrast: float = 1.0
    """Blend weight of the person over the background, from 0 to 1."""

    def create_people(self) -> list[Person]:
        y, half_path = self.distance - 9, self.metres / 2 + 0.6
        step = WalkTo((half_path + 4, y), 2 * half_path / self.seconds)
        return [Person((-half_path - 4, y), [step], -4 / step.speed - 0.2, detailed=False)]

    def render_images(self, background: Array) -> Iterator[Array]:
        visible_width = round(self.metres / self.distance * 1.3 * _RENDER_SIZE[1])
        left = max(0, (_RENDER_SIZE[0] - visible_width) // 2)
        column_weights = np.zeros(_RENDER_SIZE[0], np.float32)
        column_weights[left : left + visible_width] = self.contrast
        for image in _render_people(self.create_people(), self.seconds):
            yield background + (image - background) * column_weights


def _render_people(people: Sequence[Person], seconds: float) -> Iterator[Array]:
    frames = render_scene(Scene(people, seconds), _RENDER_SIZE, FPS, colour=False, daylight=True)
    return (frame.picture.astype(np.float32) for frame in frames)


@cache
def _render_passage(passage: Passage) -> list[Array]:
    return list(passage.render_images(next(_render_people([], 0))))


def render_passages(seconds: float, passages: Sequence[Passage]) -> Iterator[Array]:
    background = next(_render_people([], 0))
    images_by_index = {
        round(passage.start * FPS) + index: image
        for passage in passages
        for index, image in enumerate(_render_passage(replace(passage, start=0)))
    }
    return (images_by_index.get(index, background) for index in range(round(seconds * FPS)))


def render_three_people(seconds: float) -> Iterator[Array]:
    """Render three people who walk back and forth for `seconds`."""
    paths = [((-4, -2), (4, -2)), ((3, 0), (-3, 0.5)), ((-1, 2), (5, 1))]
    people = [
        Person(start, [WalkTo(end), WalkTo(start)] * round(seconds / 8 + 1)) for start, end in paths
    ]
    return _render_people(people, seconds)


def write_night_video(
    path: Path,
    images: Iterator[Array],
    size: Size,
    encoder: tuple[str, dict[str, str]],
    white_level: float = 45,
    noise_levels: float = 3.0,
    clock: bool = False,
) -> Path:
    """Darken `images`, add noise and encode them to `path`, unless that file already exists."""
    if path.exists():
        return path
    rng, (width, height) = np.random.default_rng(0), size
    noise = cv2.GaussianBlur(rng.standard_normal((4 * height, 2 * width), "f"), (0, 0), 0.6)
    noise = np.rint(noise * (noise_levels / noise.std())).astype(np.int8)
    planes = np.full((height * 3 // 2, width), 128, np.uint8)
    previous_image = None
    gop_options = {"g": str(GOP_SECONDS * FPS)}
    gop_options |= {"sc_threshold": "0"} if encoder[0] == "libx264" else {}
    with av.open(str(temporary_path := path.with_stem(f".{path.stem}")), "w") as container:
        stream = container.add_stream(encoder[0], FPS, encoder[1] | gop_options)
        stream.cctx.width, stream.cctx.height = size
        for index, image in enumerate(images):
            if image is not previous_image:
                dark = cv2.convertScaleAbs(image, alpha=white_level / 255, beta=18)
                dark, previous_image = cv2.resize(dark, size), image
            y, x = rng.integers(0, (3 * height, width))
            planes[:height] = cv2.add(dark, noise[y : y + height, x : x + width], dtype=cv2.CV_8U)
            if clock:
                timestamp = f"2027-01-02 23:15:{(index + 7) // FPS % 60:02}"
                scale = height / 800
                cv2.putText(planes, timestamp, (height // 30, height // 20), 0, scale, 235, 2)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode(None))
    return temporary_path.rename(path)


def concatenate_videos(path: Path, sources: Sequence[Path]) -> Path:
    """Concatenate `sources`, which must share encoder settings, without re-encoding."""
    with av.open(str(path), "w") as output:
        stream, offset = None, 0
        for source in sources:
            with av.open(str(source)) as container:
                stream = stream or output.add_stream_from_template(container.streams.video[0])
                for packet in container.demux(video=0):
                    if packet.size:
                        packet.pts = packet.pts + offset
                        packet.dts = packet.dts + offset
                        packet.stream = stream
                        output.mux(packet)
                offset += container.streams.video[0].duration
    return path
