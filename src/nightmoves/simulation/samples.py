"""The simulator as an in-memory dataset."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.core.errors import UsageError
from nightmoves.core.geometry import Size
from nightmoves.core.labels import select_labels
from nightmoves.simulation.actions import ACTIONS, Action
from nightmoves.simulation.clips import ClipSpec
from nightmoves.simulation.ground_truth import Annotation, SceneFrame, compute_action_times

MIN_FPS = 2
MAX_FPS = 240
MIN_SIDE_PIXELS = 16
MAX_SIDE_PIXELS = 4096


@dataclass(frozen=True)
class SimulatedClip:
    """One clip with its ground truth. Array properties stack the frames on axis 0 on access."""

    name: str
    label: str
    fps: float
    frames: list[SceneFrame] = field(repr=False)

    @classmethod
    def from_spec(
        cls, spec: ClipSpec, size: Size, fps: float, daylight: bool = False
    ) -> SimulatedClip:
        frames = list(spec.frames(size, fps, daylight=daylight))
        return cls(format_clip_name(spec), spec.action.label, fps, frames)

    @property
    def video(self) -> UInt8Array:
        return np.stack([frame.picture for frame in self.frames])

    @property
    def daylight(self) -> UInt8Array:
        return np.stack([frame.daylight for frame in self.frames])

    @property
    def depth(self) -> FloatArray:
        return np.stack([frame.depth for frame in self.frames])

    @property
    def masks(self) -> Array:
        return np.stack([frame.mask for frame in self.frames])

    @property
    def objects(self) -> list[list[Annotation]]:
        return [frame.objects for frame in self.frames]

    @property
    def action_times(self) -> tuple[float, float]:
        """The action's start and end time, in seconds."""
        return compute_action_times(self.frames)


def simulated_clips(
    clips: int = 10,
    *,
    classes: str | Iterable[str] | None = None,
    actions: Sequence[Action] = ACTIONS,
    seed: int = 0,
    size: Size = (320, 240),
    fps: float = 30,
) -> Iterator[SimulatedClip]:
    """Yield the clips that `simulate` would write, uncompressed, in round-robin action order."""
    specs = sorted(
        list_clip_specs(clips, classes, actions, seed, size, fps), key=lambda spec: spec.index
    )
    return (SimulatedClip.from_spec(spec, size, fps) for spec in specs)


def list_clip_specs(
    clips: int,
    classes: str | Iterable[str] | None,
    actions: Sequence[Action],
    seed: int,
    size: Size,
    fps: float,
) -> list[ClipSpec]:
    """Validate the arguments, and list `clips` specs for each action selected by `classes`."""
    if clips < 1:
        raise UsageError(f"clips must be at least 1, got {clips}")
    if seed < 0:
        raise UsageError(f"seed must be at least 0, got {seed}")
    if not MIN_FPS <= fps <= MAX_FPS:
        raise UsageError(f"fps must be from {MIN_FPS} to {MAX_FPS}, got {fps}")
    if not MIN_SIDE_PIXELS <= min(size) <= max(size) <= MAX_SIDE_PIXELS:
        raise UsageError(
            f"each side of size must be from {MIN_SIDE_PIXELS} to {MAX_SIDE_PIXELS}, got {size}"
        )
    labels = select_labels([action.label for action in actions], classes)
    return [
        ClipSpec(action, seed, index)
        for action in actions
        if action.label in labels
        for index in range(clips)
    ]


def format_clip_name(spec: ClipSpec) -> str:
    """Return an ARID-style file stem whose group ID is unique to the seed and index."""
    return f"{spec.action.label}_sim{spec.seed}-{spec.index + 1}_1"
