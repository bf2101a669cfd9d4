"""A network's input for a few seconds of video."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Region


@dataclass(frozen=True)
class Window:
    inputs: FloatArray
    """A batch of views, whose probabilities are averaged."""
    times: FloatArray
    """The timestamps of the first view's frames, in seconds."""
    has_enough_frames: bool
    """Whether it is long enough to show an action."""
    has_motion: bool
    region: Region
    """The region of the frame that it shows."""
    keypoints: FloatArray | None = None
    """(views, steps, points, 3), evenly spaced over `times`. None without a pose stream."""


def iter_sliding_windows[Item](
    items: Iterable[Item], length: int, hop: int
) -> Iterator[tuple[int, list[Item]]]:
    """Yield (start index, `length` items) every `hop` items.

    The last window holds all remaining items, which are at most 1.5 times `length`.
    """
    start = 0
    buffer: list[Item] = []
    for item in items:
        buffer.append(item)
        if len(buffer) > length * 3 // 2:
            yield start, buffer[:length]
            start += hop
            buffer = buffer[hop:]
    yield start, buffer
