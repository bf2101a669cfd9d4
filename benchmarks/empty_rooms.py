"""False events in empty dark rooms, compressed as recorders do: empty_rooms.py DATA [MINUTES]

Each recording is one real still under simulated sensor noise. A second set shows stills of people,
which represent posters and coat stands: a shape that never moves must cause no event. None of them
lies, because a person who lies still is reported.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

import av
import cv2
import numpy as np
from measure import print_row
from nights import make_bitrate_options

import nightmoves
from nightmoves.core.arrays import Array
from nightmoves.core.parallel import map_in_order
from nightmoves.video.reader import read_frames

SIZE = (640, 360)
FPS = 15
EMPTY_ROOM_VIDEOS = (
    *(f"cctv/{number:03}.mp4" for number in (20, 25, 42, 56, 66, 76, 87, 90)),
    "home/s4-fall-03.mp4",
    "daylight/car-detection.mp4",
    "daylight/one-by-one-person-detection.mp4",
)
POSTER_VIDEOS = ("home/s1-adl-10.mp4", "home/s2-adl-23.mp4", "home/s4-fall-01.mp4", "cctv/005.mp4")
WHITE_LEVELS = (20, 45, 90)
NOISE_LEVELS = (1.0, 2.3, 4.5, 7.0)


_X264_OPTIONS = {"preset": "faster"}
_X265_OPTIONS = {"preset": "superfast", "x265-params": "log-level=none"}
ENCODERS = (
    ("H.264, variable", "libx264", _X264_OPTIONS | {"crf": "23"}),
    ("H.264, constant", "libx264", _X264_OPTIONS | make_bitrate_options(256)),
    ("H.265, variable", "libx265", _X265_OPTIONS | {"crf": "28"}),
    ("H.265, constant", "libx265", _X265_OPTIONS | make_bitrate_options(256)),
    ("MPEG-4, variable", "mpeg4", {"qmin": "5", "qmax": "5"}),
    ("MPEG-4, constant", "mpeg4", make_bitrate_options(600)),
    ("H.264, constant", "libx264", _X264_OPTIONS | make_bitrate_options(96)),
)


def generate_noisy_frames(
    still: Array, noise_std: float, frame_count: int, rng: np.random.Generator
) -> Iterator[Array]:
    height, width = still.shape
    noise = cv2.GaussianBlur(rng.standard_normal((8 * height, 2 * width), "f"), (0, 0), 0.6)
    noise *= noise_std / noise.std()
    for y, x in rng.integers(0, (7 * height, width), (frame_count, 2)):
        yield cv2.add(still, noise[y : y + height, x : x + width], dtype=cv2.CV_8U)


def write_recording(
    source: Path, path: Path, encoder_index: int, seconds: float, seed: Sequence[int]
) -> None:
    rng, (_, codec, options) = np.random.default_rng(seed), ENCODERS[encoder_index]
    still = 16 + next(read_frames(source)).luma(SIZE) * np.float32(rng.choice(WHITE_LEVELS) / 255)
    neutral_chroma = np.full((SIZE[1] // 2, SIZE[0]), 128, np.uint8)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, FPS, options | {"g": str(rng.choice([15, 30, 60]))})
        stream.cctx.width, stream.cctx.height = SIZE
        for luma in generate_noisy_frames(
            still, rng.choice(NOISE_LEVELS), round(seconds * FPS), rng
        ):
            frame = av.VideoFrame.from_ndarray(np.vstack([luma, neutral_chroma]), "yuv420p")
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def write_recordings(
    stills: Sequence[Path], directory: Path, count: int, minutes: float, seed: int = 0
) -> dict[Path, str]:
    """Return each file's encoder name. Files that already exist in `directory` are reused."""
    directory.mkdir(parents=True, exist_ok=True)

    def write_if_missing(job: tuple[int, Path]) -> tuple[Path, str]:
        index, still = job
        path, encoder_index = directory / f"{still.stem}-take{index}.mkv", index % len(ENCODERS)
        if not path.exists():
            write_recording(still, path, encoder_index, 60 * minutes / count, (seed, index))
        return path, ENCODERS[encoder_index][0]

    return dict(map_in_order(write_if_missing, zip(range(count), cycle(stills))))


def print_event_counts(title: str, encoder_names: dict[Path, str]) -> None:
    events = list(nightmoves.scan(list(encoder_names)))
    for name, count in Counter(encoder_names.values()).items():
        print_row(
            title, name, count, sum(encoder_names[Path(event.video)] == name for event in events)
        )
    for event in events:
        print(event, file=sys.stderr)


if __name__ == "__main__":
    data_directory, total_minutes = Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 60
    with tempfile.TemporaryDirectory() as temporary_name:
        cache_directory = Path(sys.argv[3] if sys.argv[3:] else temporary_name)
        print_row("Stills", "Encoder", "Recordings", "Events")
        print_event_counts(
            "empty",
            write_recordings(
                [data_directory / name for name in EMPTY_ROOM_VIDEOS],
                cache_directory / "empty",
                77,
                total_minutes,
            ),
        )
        print_event_counts(
            "posters",
            write_recordings(
                [data_directory / name for name in POSTER_VIDEOS],
                cache_directory / "posters",
                28,
                total_minutes / 6,
            ),
        )
