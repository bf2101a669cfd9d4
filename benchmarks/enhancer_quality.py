"""Restoration and temporal quality of the enhancers: enhancer_quality.py DAYLIGHT DARK_CLIPS"""

import sys
import tempfile
from collections import defaultdict
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from measure import print_row
from nights import list_encoders, render_three_people, write_night_video
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import nightmoves
from nightmoves.core.arrays import Array
from nightmoves.core.parallel import map_in_order
from nightmoves.light.colour import to_rgb
from nightmoves.light.darkening import DARKENING_MODES
from nightmoves.light.enhancers import ENHANCER_METHODS, Enhancer
from nightmoves.video.files import find_videos
from nightmoves.video.frames import resize_image
from nightmoves.video.reader import read_frames

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import oracles

SEQUENCE_LENGTH = 12
SEQUENCES_PER_VIDEO = 8
WIDTH = 384
GAMMAS = np.geomspace(1, 12, 25)


def read_daylight_sequences(directory: str) -> list[Array]:
    """Read evenly spaced sequences of consecutive frames, so that `auto` has a history."""
    sequences = []
    for path in find_videos(directory):
        size = WIDTH, round(WIDTH / np.divide(*next(read_frames(path)).size))
        images = [resize_image(frame.rgb(), size) for frame in read_frames(path)]
        last_start = len(images) - SEQUENCE_LENGTH
        starts = np.linspace(0, last_start, SEQUENCES_PER_VIDEO + 2)[1:-1].astype(int)
        sequences += [np.stack(images[start : start + SEQUENCE_LENGTH]) for start in starts]
    return sequences


def compute_fidelity(results: list[Array], sequences: list[Array]) -> tuple[float, float]:
    pairs = [(sequence[-1], result) for sequence, result in zip(sequences, results, strict=True)]
    psnr = np.mean([peak_signal_noise_ratio(*pair) for pair in pairs])
    return float(psnr), float(
        np.mean([structural_similarity(*pair, channel_axis=2) for pair in pairs])
    )


def measure_restoration(directory: str) -> None:
    sequences = read_daylight_sequences(directory)
    for mode in DARKENING_MODES:
        print_row(f"{mode}, {len(sequences)} runs", "PSNR", "SSIM")
        dark = [
            nightmoves.darken(sequence, mode, seed=seed) for seed, sequence in enumerate(sequences)
        ]
        by_gamma = {
            gamma: compute_fidelity(
                [nightmoves.enhance(sequence[-1], "gic", gamma=gamma) for sequence in dark],
                sequences,
            )
            for gamma in GAMMAS
        }
        for index, metric in enumerate(("PSNR", "SSIM")):
            best = max(by_gamma.items(), key=lambda item: item[1][index])
            print_row(f"gic at the γ of best {metric}, {best[0]:.1f}", *best[1])
        for method in ENHANCER_METHODS:
            input_slice = slice(None) if method == "auto" else slice(-1, None)
            print_row(
                method,
                *compute_fidelity(
                    [nightmoves.enhance(sequence[input_slice], method)[-1] for sequence in dark],
                    sequences,
                ),
            )


def to_luma(video: Array) -> Array:
    return video @ np.array([0.299, 0.587, 0.114], np.float32)


def blur_frames(video: Array, sigma: float) -> Array:
    return np.stack([cv2.GaussianBlur(frame, (0, 0), sigma) for frame in video])


def compute_gradient_magnitude(video: Array) -> Array:
    return np.hypot(*np.gradient(video, axis=(1, 2)))


def measure_temporal_quality(path: Path) -> dict[str, float]:
    """Measure flicker, noise and sharpness, excluding the ten warm-up frames of `auto`."""
    dark = np.stack([frame.rgb() for frame in read_frames(path)])
    auto = to_luma(nightmoves.enhance(dark))[10:]
    gamma = min(
        GAMMAS,
        key=lambda candidate: abs(
            to_luma(nightmoves.enhance(dark[10::8], "gic", gamma=candidate)).mean() - auto.mean()
        ),
    )
    videos = {
        "auto": auto,
        "he": to_luma(nightmoves.enhance(dark[10:], "he")),
        "gic": to_luma(nightmoves.enhance(dark[10:], "gic", gamma=gamma)),
    }
    original = to_luma(dark[10:])
    smooth = blur_frames(original, 2)
    change = np.abs(np.gradient(smooth, axis=0))
    edges = compute_gradient_magnitude(smooth)
    static_mask = blur_frames(change, 4)[1:] <= np.quantile(blur_frames(change, 4), 0.3)
    moving_edges = (change >= np.quantile(change, 0.95)) & (edges >= np.quantile(edges, 0.9))
    metrics = {}
    for name, video in videos.items():
        metrics[f"Flicker of {name}"] = float(np.abs(np.diff(video.mean((1, 2)), 2)).mean())
        metrics[f"Noise of {name}"] = float(
            np.sqrt((np.diff(video, axis=0)[static_mask] ** 2).mean() / 2)
        )

    def compute_sharpness(video: Array) -> float:
        """Return the fine-to-coarse gradient ratio, which blur lowers but a tone curve does not."""
        return float(
            compute_gradient_magnitude(video)[moving_edges].mean()
            / compute_gradient_magnitude(blur_frames(video, 2))[moving_edges].mean()
        )

    return metrics | {
        "Sharpness of moving edges kept by auto": compute_sharpness(auto)
        / compute_sharpness(original)
    }


def measure_real_clips(directory: str) -> None:
    paths = find_videos(directory)[4::10]
    metrics = defaultdict(list)
    for measured in map_in_order(measure_temporal_quality, paths):
        for name, value in measured.items():
            metrics[name].append(value)
    frames = [next(islice(read_frames(path), 25, None)).rgb() for path in paths]
    for method in ("lime", "bimef"):
        metrics[f"PSNR of {method} against the direct solve"] = [
            oracles.compute_psnr(
                nightmoves.enhance(frame, method), getattr(oracles, f"enhance_{method}")(frame)
            )
            for frame in frames
        ]
    print_row(f"{len(paths)} real clips", "Mean", "Lowest", "Highest")
    for name, values in sorted(metrics.items()):
        print_row(name, *(float(summary(values)) for summary in (np.mean, np.min, np.max)))


def measure_large_video() -> None:
    """Measure the PSNR of the fast path for large video, on one frame of a simulated night.

    LIME's direct solve takes about a minute and 5 GB.
    """
    with tempfile.TemporaryDirectory() as directory:
        night = Path(directory, "night.mp4")
        encoder = list_encoders(4000)["H.264, constant"]
        frames = list(
            read_frames(write_night_video(night, render_three_people(1.2), (1920, 1080), encoder))
        )
    print_row("1920×1080", "Against", "PSNR")
    for method in ENHANCER_METHODS:
        input_frames = frames if method == "auto" else frames[-1:]
        *_, fast_result = Enhancer(method).enhance_images(
            frame.to_planes(frame.size) for frame in input_frames
        )
        if oracle := getattr(oracles, f"enhance_{method}", None):
            reference_name = "the direct solve"
            reference = oracle(input_frames[-1].rgb())
        else:
            *_, reference = Enhancer(method).enhance_images(frame.rgb() for frame in input_frames)
            reference_name = "RGB at full size"
        print_row(method, reference_name, oracles.compute_psnr(to_rgb(fast_result), reference))


if __name__ == "__main__":
    measure_restoration(sys.argv[1])
    measure_real_clips(sys.argv[2])
    measure_large_video()
