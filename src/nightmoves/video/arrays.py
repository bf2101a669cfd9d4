"""A whole video as one array."""

import numpy as np

from nightmoves.core.arrays import UInt8Array
from nightmoves.core.storage import StrPath
from nightmoves.video.reader import VideoReader


def read_video(path: StrPath) -> UInt8Array:
    """Every frame as RGB, (frames, height, width, 3). `VideoReader` streams them with times."""
    with VideoReader(path) as reader:
        return np.stack([frame.rgb() for frame in reader])
