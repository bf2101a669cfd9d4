"""3D-ResNeXt-101 as Nightmoves runs it, against plain fp32 eager PyTorch: network_speed.py CLIPS"""

import copy
import sys
from contextlib import nullcontext

import numpy as np
import torch
from measure import measure_best_times, print_row
from torch import Tensor, nn

from nightmoves.models.appearance.frames import ClipFrames, resample_images
from nightmoves.models.appearance.networks.registry import get_architecture
from nightmoves.models.appearance.transform import Crop, build_view
from nightmoves.nn.hardware import (
    SafeConvolutions,
    choose_dtype,
    convert_to_channels_last,
    optimize_for_inference,
)
from nightmoves.video.files import find_videos
from nightmoves.video.reader import read_frames

BATCH_SIZE = 4
TRAINING_STEP_COUNT = 25


def main(directory: str) -> None:
    torch.manual_seed(0)
    architecture, dtype = get_architecture("resnext3d-101"), choose_dtype(torch.device("cpu"))
    paths = find_videos(directory)
    paths = paths[:: max(1, len(paths) // 12)][:12]
    views = []
    for path in paths:
        images = list(resample_images(read_frames(path), architecture.transform))
        indices = architecture.transform.get_frame_indices(len(images), 0.5)
        views.append(
            build_view(
                ClipFrames(images, None),
                architecture.transform,
                indices,
                Crop.from_centre(architecture.transform),
            )
        )
    clips, labels = torch.from_numpy(np.stack(views)), torch.arange(len(views)) % 6
    baseline = architecture.build(6)
    optimized = convert_to_channels_last(copy.deepcopy(baseline))
    optimisers = {
        network: torch.optim.AdamW(network.parameters(), 2e-4, fused=True)
        for network in (baseline, optimized)
    }

    def run_training_step(network: nn.Module, inputs: Tensor, targets: Tensor) -> None:
        use_autocast = network is optimized and dtype != torch.float32
        with (
            torch.autocast("cpu", dtype, enabled=use_autocast),
            SafeConvolutions() if use_autocast else nullcontext(),
        ):
            loss = nn.functional.cross_entropy(network(inputs).float(), targets)
        loss.backward()
        optimisers[network].step()
        optimisers[network].zero_grad()

    batch = clips[:BATCH_SIZE]
    training = measure_best_times(
        {
            "plain": lambda: run_training_step(baseline, batch.contiguous(), labels[:BATCH_SIZE]),
            "ours": lambda: run_training_step(optimized, batch, labels[:BATCH_SIZE]),
        }
    )
    # Some training on small views gives weights whose predictions differ from clip to clip.
    for _ in range(TRAINING_STEP_COUNT):
        run_training_step(optimized, clips[..., ::4, ::4], labels)
    torch.optim.swa_utils.update_bn([clips[::2]], optimized)
    baseline.load_state_dict(optimized.state_dict())
    inference_network = optimize_for_inference(baseline, dtype)
    with torch.inference_mode():
        expected = torch.cat([baseline(clip[None].contiguous()) for clip in clips]).softmax(1)
        actual = (
            torch.cat([inference_network(clip[None].to(dtype)) for clip in clips])
            .float()
            .softmax(1)
        )
        inference = measure_best_times(
            {
                "plain": lambda: baseline(clips[:1].contiguous()),
                "ours": lambda: inference_network(clips[:1].to(dtype)),
            }
        )
    print_row(f"16×224², {dtype}", "Plain, s", "Ours, s", "Speed-up")
    for name, seconds in ((f"Training step of {BATCH_SIZE}", training), ("One view", inference)):
        print_row(name, seconds["plain"], seconds["ours"], seconds["plain"] / seconds["ours"])
    print_row(
        "Same predictions", f"{int((expected.argmax(1) == actual.argmax(1)).sum())} of {len(clips)}"
    )
    print_row("Different labels among them", len(expected.argmax(1).unique()))
    print_row("Largest difference in probability", float((expected - actual).abs().max()))


if __name__ == "__main__":
    main(*sys.argv[1:])
