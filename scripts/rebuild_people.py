"""Rebuild the bundled people networks: rebuild_people.py DATA WHEEL WORK [detector | pose]

DATA holds people/, hmdb/ and arid6/train/. WHEEL is that of mediapipe 0.10.21. Run it again with
the same WORK directory to resume. docs/tracking.md has the details.
"""

import sys
from pathlib import Path

import torch

from nightmoves.cli.output import show_progress
from nightmoves.tracking import detector, pose
from nightmoves.training.people.graphs import write_detector, write_pose
from nightmoves.training.people.recipe import Recipe


def rebuild_networks(data: str, wheel: str, work: str, only: str = "") -> None:
    torch.backends.cudnn.benchmark = True
    with show_progress() as progress:
        recipe = Recipe(Path(data), Path(wheel), Path(work), progress=progress)
        if only != "pose":
            write_detector(recipe.build_detector(), detector.DETECTOR_GRAPH_PATH)
        if only != "detector":
            write_pose(recipe.build_pose_network(), pose.POSE_GRAPH_PATH)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[4:] not in ([], ["detector"], ["pose"]):
        sys.exit(__doc__)
    rebuild_networks(*sys.argv[1:])
