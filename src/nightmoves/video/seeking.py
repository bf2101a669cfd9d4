"""Reading a time range from the middle of a file."""

from collections.abc import Iterator

import av

from nightmoves.core.errors import MediaError
from nightmoves.core.storage import StrPath
from nightmoves.video.display import DecodedFrame
from nightmoves.video.reader import VideoReader
from nightmoves.video.timing import can_restart, has_timestamps

_MIN_SEEK_SECONDS = 4.0  # an earlier time is reached by decoding from the start


def can_seek(path: StrPath) -> bool:
    """Whether a time in the file can be found without reading all that lies before it."""
    try:
        with VideoReader(path) as reader:
            return _has_continuous_timestamps(reader)
    except MediaError:
        return False


def read_frames_between(path: StrPath, start: float, end: float) -> Iterator[DecodedFrame]:
    """The frames from `start` to `end`, with the times that `VideoReader` gives them."""
    with VideoReader(path) as reader:
        frames = reader.decode_frames()
        if start > _MIN_SEEK_SECONDS and _has_continuous_timestamps(reader):
            frames = _seek_and_decode(reader, next(frames), start)
        for frame in frames:
            if frame.time > end:
                return
            if frame.time >= start:
                yield frame


def _has_continuous_timestamps(reader: VideoReader) -> bool:
    return has_timestamps(reader.container) and not can_restart(reader.container)


def _seek_and_decode(
    reader: VideoReader, first: DecodedFrame, start: float
) -> Iterator[DecodedFrame]:
    time_base = float(reader.stream.time_base or 1)
    try:
        reader.container.seek(int((reader.start_seconds + start) / time_base), stream=reader.stream)
        for av_frame in reader.container.decode(reader.stream):
            if (ticks := av_frame.best_effort_timestamp) is not None:
                yield DecodedFrame(
                    ticks * time_base - reader.start_seconds, av_frame, first.display
                )
    except av.FFmpegError:  # the scan itself has reported the damage
        return
