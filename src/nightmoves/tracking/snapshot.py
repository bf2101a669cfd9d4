"""A tracked person in a form that outlasts an outage or a restart."""

import io
from dataclasses import dataclass

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box, Size
from nightmoves.tracking.posture import Posture


@dataclass(frozen=True)
class TrackSnapshot:
    """It is stored in checkpoints."""

    track_id: int
    time: float
    """When the person was last tracked, in seconds."""
    frame_size: Size
    box: Box
    score: float
    packed_patches: bytes
    """The luma of `box` with the person and without them, from `pack_patches`."""
    posture: Posture | None = None
    """None in a checkpoint of an earlier release, like `posture_start_time`."""
    posture_start_time: float | None = None

    def unpack_patches(self) -> FloatArray:
        """Return both patches as (2, rows, columns)."""
        return np.load(io.BytesIO(self.packed_patches)).astype(np.float32)


def pack_patches(with_person: FloatArray, without_person: FloatArray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.stack([with_person, without_person]).astype(np.float16))
    return buffer.getvalue()
