"""`predict` against decoding alone and against plain 3D-ResNeXt-101: predict_speed.py CLIPS"""

import sys
from pathlib import Path

import numpy as np
import torch
from measure import (
    NIGHTMOVES_EXECUTABLE,
    decode_video,
    measure_best_times,
    measure_command,
    print_row,
    run_command,
)

import nightmoves
from nightmoves.core.parallel import map_in_order
from nightmoves.models.appearance.frames import ClipFrames, resample_images
from nightmoves.models.appearance.networks.registry import get_architecture
from nightmoves.models.appearance.transform import Crop, build_view
from nightmoves.video.files import find_videos
from nightmoves.video.reader import read_frames


def measure_resnext_seconds(paths: list[Path]) -> float:
    """Seconds per clip for one 16×224² view in fp32 eager PyTorch, decoding in parallel."""
    architecture = get_architecture("resnext3d-101")
    network = architecture.build(11).eval()

    def load_view(path: Path) -> torch.Tensor:
        images = list(resample_images(read_frames(path), architecture.transform))
        indices = architecture.transform.get_frame_indices(len(images), 0.5)
        clip = build_view(
            ClipFrames(images, None),
            architecture.transform,
            indices,
            Crop.from_centre(architecture.transform),
        )
        return torch.from_numpy(np.ascontiguousarray(clip))[None]

    with torch.inference_mode():
        network(load_view(paths[0]))
        job = {"": lambda: [network(clip) for clip in map_in_order(load_view, paths)]}
        return measure_best_times(job, 1)[""] / len(paths)


def main(directory: str) -> None:
    paths = find_videos(directory)
    batch_seconds = measure_best_times(
        {
            "Decoding alone": lambda: list(map_in_order(decode_video, paths)),
            "predict_all": lambda: list(nightmoves.predict_all(directory)),
            "nightmoves predict": lambda: run_command(NIGHTMOVES_EXECUTABLE, "predict", directory),
        },
        rounds=2,
    )
    resnext = measure_resnext_seconds(paths[::10]) * len(paths)
    print_row(
        f"{len(paths)} clips", "Clips a second", "Time over decoding", "Rate over plain ResNeXt-101"
    )
    for name, seconds in {**batch_seconds, "Plain ResNeXt-101 (every tenth clip)": resnext}.items():
        print_row(
            name, len(paths) / seconds, seconds / batch_seconds["Decoding alone"], resnext / seconds
        )
    print_row(
        "Peak MB of the command",
        measure_command(NIGHTMOVES_EXECUTABLE, "predict", directory).megabytes,
    )
    startup_seconds = measure_best_times(
        {
            "import torch": lambda: run_command(sys.executable, "-c", "import torch"),
            "nightmoves predict, one clip": lambda: run_command(
                NIGHTMOVES_EXECUTABLE, "predict", paths[len(paths) // 2]
            ),
        },
        rounds=5,
    )
    for name, seconds in startup_seconds.items():
        print_row(name, seconds, seconds / startup_seconds["import torch"])


if __name__ == "__main__":
    main(*sys.argv[1:])
