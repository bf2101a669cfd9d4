"""Streaming video reader."""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from nightmoves.core.errors import MediaError
from nightmoves.core.log import log_warning
from nightmoves.core.parallel import prefetch_items, raise_if_cancelled
from nightmoves.core.storage import StrPath
from nightmoves.video.display import DecodedFrame, DisplayTransform
from nightmoves.video.frames import get_tick_index
from nightmoves.video.gop import Packet
from nightmoves.video.source import VideoSource
from nightmoves.video.timing import (
    TimestampNormalizer,
    can_restart,
    has_timestamps,
    repair_outlier_timestamps,
)

MAX_PIXELS = 8192 * 8192
_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would render these as ANSI art
_MP4_FORMAT = "mov,mp4,m4a,3gp,3g2,mj2"
_DEFAULT_FPS = 25
_MAX_FPS = 1000  # a higher rate in a header is its time base
_FRAMES_PER_OUTLIER = 10  # with more outliers, the packets' timestamps are not used
_MAX_MISSING_SECONDS = 0.25  # a file that ends earlier than its header says is truncated
_MIN_DISCONTINUITY_SECONDS = 10.0
_MIN_LOST_FRAMES = 4  # a longer gap after a corrupt packet is damage
_PREFETCH_PIXELS = 4_000_000
_MAX_PREFETCH_FRAMES = 16
_MAX_MIDDLE_SECONDS = 10
_CREDENTIALS = re.compile(r"(\*\*\*|:[^/\\]+)@")  # redacted, or as typed

type PacketSelector = Callable[[VideoReader, Iterable[Packet], int], Iterator[Iterable[Packet]]]
"""Maps a reader, its packets and a thread count to the runs of packets to decode."""


class VideoReader:
    """Iterates once over a file's frames: `with VideoReader(path) as reader: for frame in reader`.

    After the last frame, `warning` says whether the file was truncated or damaged, and is logged.
    A caller that samples the frames at `needed_fps` passes it, so that the frames in between are
    not decoded unless they are references. `offset_seconds` is added to all times. If `container`
    is already open, `path` is only the name to report.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        threads: int = 1,
        needed_fps: float | None = None,
        offset_seconds: float = 0.0,
        container: InputContainer | None = None,
        select_packets: PacketSelector | None = None,
    ) -> None:
        self.source, self._offset_seconds = VideoSource.from_address(path), offset_seconds
        self._select_packets, self._threads = select_packets, threads
        self.warning: str | None = None
        self.display: DisplayTransform | None = None
        self.on_packet: Callable[[Packet], None] = lambda _: None
        """Is called with each packet before it is decoded."""
        self.start_seconds = 0.0
        """The container's timestamp of the first frame, once that has been read."""
        self.container = container or open_container(self.source.path)
        try:
            self.stream = _select_video_stream(self.container, path)
        except MediaError:
            self.container.close()
            raise
        decoder = self.stream.cctx
        decoder.thread_count, decoder.thread_type = threads, "AUTO"
        rate: Fraction | av.AVRational | int | None
        if has_timestamps(self.container):
            rate = self.stream.guessed_rate or self.stream.average_rate or _DEFAULT_FPS
            rate = rate if rate <= _MAX_FPS else _DEFAULT_FPS
        else:
            rate = Fraction(self.source.fps or 0).limit_denominator(1001) or decoder.framerate
        self.has_known_rate = bool(rate)
        """If not, the times are guessed, and no prediction about the video may be `sure`."""
        self.fps = Fraction(rate.numerator, rate.denominator) if rate else Fraction(_DEFAULT_FPS)
        # Frames can be dropped before decoding only with exact timestamps at a constant rate.
        is_mp4 = self.container.format.name == _MP4_FORMAT
        self._needed_fps = needed_fps if is_mp4 and self.stream.average_rate == self.fps else None
        self._is_damaged = False
        self._prefetcher = ThreadPoolExecutor(1) if threads > 1 and not container else None
        self._step, self._packets_end = float(1 / self.fps), 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._prefetcher:
            self._prefetcher.shutdown(cancel_futures=True)
        # Parks the decoder's threads with the GIL released; freeing it while they run can hang.
        self.stream.cctx.flush_buffers()
        self.container.close()

    @property
    def expected_frame_count(self) -> int:
        """From the header, so reliable enough only for a progress bar; 0 if it is missing."""
        seconds = (self.container.duration or 0) / av.time_base
        return self.stream.frames or round(seconds * self.fps)

    def get_duration_seconds(self) -> float:
        """From the header. If that has no duration, the packets are consumed and counted."""
        if not has_timestamps(self.container) or not self.container.duration:
            return sum(1 for _ in self._read_packets()) * self._step
        if self.stream.duration:
            return self.stream.duration * float(self.stream.time_base or 0)
        start, end = self.container.start_time or 0, self.container.duration
        return (end - start * (start < end)) / av.time_base  # Matroska counts from zero

    def __iter__(self) -> Iterator[DecodedFrame]:
        for frame in self.decode_frames():
            raise_if_cancelled()
            yield frame
        if self.warning:
            log_warning(self.source, self.warning)

    def decode_frames(self) -> Iterator[DecodedFrame]:
        """Like iterating, but `warning` is not logged."""
        time, normalizer = 0.0, TimestampNormalizer(self._step, wraps=can_restart(self.container))
        for timestamp, av_frame in repair_outlier_timestamps(
            self._decode_with_timestamps(), self._step
        ):
            if self.display is None:
                self.start_seconds = timestamp or 0.0
                pixel_aspect = float(self.stream.sample_aspect_ratio or 1)
                self.display = DisplayTransform.from_frame(
                    av_frame, pixel_aspect, self.source.rotate
                )
            time = normalizer.normalize_timestamp(timestamp)
            yield DecodedFrame(self._offset_seconds + time, av_frame, self.display)
        if self.display is None:
            raise MediaError(self.source, "none of its frames can be decoded")
        end, faults = time + self._step, []
        if (declared := self._get_declared_end()) > self._packets_end + _MAX_MISSING_SECONDS:
            faults.append(f"cut off: the video ends at {end:.2f} s of {declared:.2f} s")
        elif self._is_damaged:
            faults.append(f"damaged or cut off: the readable part ends at {end:.2f} s")
        if not self.has_known_rate and time:
            faults.append(f"its frame rate is unknown, so {self.fps} fps is assumed; pass --fps")
        self.warning = "; ".join(faults) or None

    def iter_with_end_times(self) -> Iterator[tuple[DecodedFrame, float]]:
        """Each frame, with the time at which the next one replaces it."""
        frames = iter(self)
        previous = next(frames)
        for frame in frames:
            yield previous, frame.time
            previous = frame
        yield previous, previous.time + self._step

    def _decode_with_timestamps(self) -> Iterator[tuple[float | None, av.VideoFrame]]:
        """Prefers `pts`, because FFmpeg's best effort abandons it after a single outlier."""
        if not has_timestamps(self.container):
            yield from ((None, frame) for frame in self._decode_selected_packets())
            return
        time_base, last_pts, outlier_count = float(self.stream.time_base or 0), -math.inf, 0
        for index, frame in enumerate(self._decode_selected_packets()):
            ticks = frame.best_effort_timestamp
            if frame.pts is not None and self.container.format.name != "avi":
                outlier_count, last_pts = outlier_count + (frame.pts <= last_pts), frame.pts
                ticks = frame.pts if outlier_count <= 1 + index / _FRAMES_PER_OUTLIER else ticks
            yield None if ticks is None else ticks * time_base, frame

    def _decode_selected_packets(self) -> Iterator[av.VideoFrame]:
        """With more than one thread, the next frames are decoded while the caller works."""
        decoder, packets = self.stream.cctx, self._read_packets()
        pixel_count = max(1, decoder.width * decoder.height)
        batch_size = np.clip(_PREFETCH_PIXELS // pixel_count, 1, _MAX_PREFETCH_FRAMES)
        runs: Iterable[Iterable[Packet]] = [packets]
        if self._select_packets and has_timestamps(self.container):
            runs = self._select_packets(self, packets, self._threads)
        for run in runs:
            frames = self._decode_packets(run)
            if self._prefetcher:
                frames = prefetch_items(frames, self._prefetcher, batch_size)
            yield from frames
            decoder.flush_buffers()

    def _decode_packets(self, packets: Iterable[Packet]) -> Iterator[av.VideoFrame]:
        decoder = self.stream.cctx
        for packet in chain(packets, [None]):  # None drains the decoder
            if packet is not None:
                self.on_packet(packet)
            if self._needed_fps:
                decoder.skip_frame = "NONREF" if self._is_between_ticks(packet) else "DEFAULT"
            try:
                yield from decoder.decode(packet)
            except av.FFmpegError:
                self._is_damaged = True

    def _is_between_ticks(self, packet: Packet | None) -> bool:
        rate = self._needed_fps
        if packet is None or packet.pts is None or not self.display or not rate:
            return False
        time = self._offset_seconds + packet.pts * float(packet.time_base or 0) - self.start_seconds
        return get_tick_index(time, rate) == get_tick_index(time - self._step, rate)

    def _read_packets(self) -> Iterator[Packet]:
        """The video stream's packets, up to the first demuxing error."""
        # Where two transport streams were concatenated, the first one's last packet is marked
        # corrupt. That is no damage, and shows as a discontinuity after the packet.
        corrupt_time: float | None = None
        try:
            for packet in self.container.demux():
                ticks = packet.pts if packet.pts is not None else packet.dts
                if ticks is not None and packet.time_base:
                    end = (ticks + (packet.duration or 0)) * float(packet.time_base)
                    self._packets_end = max(self._packets_end, end)
                if packet.stream_index == self.stream.index and packet.size:
                    time = (packet.dts or 0) * float(packet.time_base or 0)
                    if corrupt_time is not None:
                        if not 0 <= time - corrupt_time <= _MIN_DISCONTINUITY_SECONDS:
                            corrupt_time = None
                        elif time - corrupt_time > _MIN_LOST_FRAMES * self._step:
                            self._is_damaged = True
                    if packet.is_corrupt and corrupt_time is None:
                        corrupt_time = time
                    yield packet
        except av.FFmpegError:
            # FFmpeg reports a multipart file's closing boundary as an error.
            self._is_damaged |= self.container.format.name != "mpjpeg"
        self._is_damaged |= corrupt_time is not None

    def _get_declared_end(self) -> float:
        """The time at which the header says that the longest stream ends; 0 if unreliable."""
        if self.container.format.name == "avi":  # FFmpeg shortens its duration to fit the file
            return float((self.stream.frames - 1) * (self.stream.time_base or 0)) - 1 / self.fps
        if not self._packets_end or can_restart(self.container):
            return 0.0
        return (self.container.duration or 0) / av.time_base - 1 / self.fps


def _select_video_stream(container: InputContainer, path: StrPath) -> av.VideoStream:
    """The video stream with the most pixels, other than cover art."""
    streams = [
        stream
        for stream in container.streams.video
        if stream.cctx and not stream.disposition & Disposition.attached_pic
    ]
    if not streams or container.format.name in _TEXT_FORMATS:
        is_audio_only = container.streams.audio and not container.streams.video
        raise MediaError(path, "holds sound but no video" if is_audio_only else "holds no video")
    stream = max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)
    width, height = stream.cctx.width, stream.cctx.height
    if width * height > MAX_PIXELS:
        raise MediaError(path, f"its {width}×{height} frames exceed the limit of 8192×8192 pixels")
    return stream


def read_frames(path: StrPath) -> Iterator[DecodedFrame]:
    with VideoReader(path) as reader:
        yield from reader


def read_frames_to_middle(path: StrPath) -> Iterator[DecodedFrame]:
    """The frames up to the middle of a clip, or up to ten seconds into a long video."""
    with VideoReader(path) as reader:
        middle = min(reader.expected_frame_count // 2, round(_MAX_MIDDLE_SECONDS * reader.fps))
        yield from islice(reader, 1 + middle)


def open_container(path: Path) -> InputContainer:
    if _CREDENTIALS.search(str(path)) and not path.exists():
        raise MediaError(path, "no such file; a stream's address needs a scheme, such as rtsp://")
    try:
        if path.is_file() and not path.stat().st_size:
            raise MediaError(path, "the file is empty")
        # FFmpeg would parse the relative path `cam:1.mp4` as a protocol.
        return av.open(str(path.absolute()))
    except OSError as error:
        raise MediaError.from_os_error(path, error) from error
    except av.FFmpegError as error:
        raise MediaError(path, "not a video, or cut off before its index was written") from error


def compute_fingerprint(path: StrPath) -> str:
    """A hash of the video packets, independent of the file's name, container and audio."""
    digest = hashlib.sha256()
    with VideoReader(path) as reader:
        for packet in reader._read_packets():
            digest.update(memoryview(packet))
    return digest.hexdigest()[:16]
