"""The recent frames of a source that cannot be read twice, compressed in memory."""

import math
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, groupby

import av
import cv2
from av.video.frame import PictureType

from nightmoves.video.display import DecodedFrame, DisplayTransform
from nightmoves.video.frames import Frame, fit_even_size, resize_image
from nightmoves.video.gop import Packet

FULL_RATE_SECONDS = 70.0
"""Every frame is kept for this long."""
KEYFRAME_SECONDS = 630.0
"""Keyframes are kept for this long."""
MAX_BYTES = 100_000_000
"""The limit for each of those two tiers."""
MAX_IMAGE_SIDE = 768
"""A frame that has to be encoded is first shrunk to this many pixels."""
_JPEG_QUALITY = 95
_MIN_JPEG_INTERVAL_SECONDS = 0.05  # keeps 15 fps whole, with room for jitter
_MIN_KEYFRAME_INTERVAL_SECONDS = 1.0
_MAX_DECODER_DELAY_PACKETS = 64
_PREROLL_GOPS = 2
"""An open GOP refers to the previous one, and an intra refresh may take two to complete."""
_SELF_CONTAINED_CODECS = ("h264", "hevc", "av1", "vp8", "vp9", "mjpeg", "mpeg4", "mpeg2video")
"""Their packets and extradata hold all that a decoder needs."""


@dataclass(frozen=True, eq=False)
class _Bitstream:
    """Consecutive groups of pictures with the same instance are fed to one decoder."""

    codec: str
    extradata: bytes | None = None


_JPEG_BITSTREAM = _Bitstream("mjpeg")


@dataclass
class _BufferedPacket:
    data: bytes
    time: float = math.nan
    display: DisplayTransform | None = None
    """Both are set once the packet's frame has been added."""


@dataclass
class _BufferedGop:
    bitstream: _Bitstream
    packets: list[_BufferedPacket]
    end: float = -math.inf
    """The time of its latest frame."""
    keyframe: _BufferedGop | None = None
    """Its first frame, in a form that decodes without any other packet."""

    @property
    def byte_count(self) -> int:
        return sum(len(packet.data) for packet in self.packets)


class FrameRingBuffer:
    """Every frame of the last minute, and at most one a second of the ten minutes before.

    A frame whose packet was passed to `add_packet` is kept as that packet, which costs no
    encoding. Any other frame is kept as a JPEG image. One thread adds, and any thread may read.
    """

    def __init__(self) -> None:
        self._gops: deque[_BufferedGop] = deque()
        self._keyframes: deque[_BufferedGop] = deque()
        self._gop_bytes = self._keyframe_bytes = 0
        self._stream: av.stream.Stream | None = None
        self._bitstream: _Bitstream | None = None
        self._current_gop: _BufferedGop | None = None
        self._pending: deque[tuple[int, _BufferedGop, _BufferedPacket]]
        self._pending = deque(maxlen=_MAX_DECODER_DELAY_PACKETS)
        self._last_time = -math.inf
        self._synthetic_pts = count(-1, -1)
        self._lock = threading.Lock()

    def add_packet(self, packet: Packet) -> None:
        """Call it before `packet` is decoded, because it fills in a missing timestamp."""
        assert packet.stream is not None
        decoder = packet.stream.cctx
        if decoder.codec.canonical_name not in _SELF_CONTAINED_CODECS:
            return
        if packet.pts is None:
            packet.pts = next(self._synthetic_pts)
        with self._lock:
            if packet.stream is not self._stream:  # a new connection
                self._stream, self._bitstream, self._current_gop = packet.stream, None, None
                self._pending.clear()
            if packet.is_keyframe:
                self._bitstream = self._bitstream or _Bitstream(decoder.name, decoder.extradata)
                self._gops.append(_BufferedGop(self._bitstream, []))
                self._current_gop = self._gops[-1]
            if self._current_gop:
                self._current_gop.packets.append(buffered := _BufferedPacket(bytes(packet)))
                self._pending.append((packet.pts, self._current_gop, buffered))
                self._gop_bytes += packet.size
                self._evict_expired()

    def add_frame(self, frame: Frame) -> None:
        """Frames must be added in the order of their times."""
        if isinstance(frame, DecodedFrame) and self._link_packet(frame):
            jpeg = None
        elif frame.time - self._last_time >= _MIN_JPEG_INTERVAL_SECONDS:
            jpeg = _encode_jpeg(frame)
        else:
            return
        with self._lock:
            if jpeg:
                self._gops.append(replace(jpeg, keyframe=jpeg))
                self._gop_bytes += jpeg.byte_count
            self._last_time = frame.time
            self._evict_expired()

    def read_between(self, start: float, end: float) -> Iterator[DecodedFrame]:
        """The frames from `start` to `end` seconds: selected now, and decoded lazily."""
        with self._lock:
            gops = [*self._keyframes, *self._gops]
            indices = [
                index
                for index, gop in enumerate(gops)
                if any(start <= packet.time <= end for packet in gop.packets)
            ]
            if not indices:
                return iter(())
            selected = gops[max(indices[0] - _PREROLL_GOPS, 0) : indices[-1] + 1]
            runs = [
                (bitstream, [replace(packet) for gop in run for packet in gop.packets])
                for bitstream, run in groupby(selected, lambda gop: gop.bitstream)
            ]
        frames = (frame for run in runs for frame in _decode_packets(*run))
        return (frame for frame in frames if start <= frame.time <= end)

    def _link_packet(self, frame: DecodedFrame) -> bool:
        """Stores the frame's time with its packet. False if that packet is not buffered."""
        for pts, gop, packet in reversed(self._pending):
            if pts == frame.av_frame.pts and packet.display is None:
                with self._lock:
                    packet.time, packet.display, gop.end = frame.time, frame.display, frame.time
                if packet is gop.packets[0]:
                    gop.keyframe = _extract_keyframe(gop, frame)
                return True
        return False

    def _evict_expired(self) -> None:
        # The two newest GOPs may still have frames inside the decoder.
        while self._gop_bytes > MAX_BYTES or (
            len(self._gops) > 2 and self._gops[0].end < self._last_time - FULL_RATE_SECONDS
        ):
            gop = self._gops.popleft()
            self._gop_bytes -= gop.byte_count
            if gop is self._current_gop:
                self._current_gop = self._bitstream = None
                self._pending.clear()
            previous_time = self._keyframes[-1].end if self._keyframes else -math.inf
            if gop.keyframe and gop.keyframe.end - previous_time >= _MIN_KEYFRAME_INTERVAL_SECONDS:
                self._keyframes.append(gop.keyframe)
                self._keyframe_bytes += gop.keyframe.byte_count
        while self._keyframe_bytes > MAX_BYTES or (
            self._keyframes and self._keyframes[0].end < self._last_time - KEYFRAME_SECONDS
        ):
            self._keyframe_bytes -= self._keyframes.popleft().byte_count


def _extract_keyframe(gop: _BufferedGop, frame: DecodedFrame) -> _BufferedGop:
    """With intra refresh, a GOP starts with a P-frame, which cannot be decoded alone."""
    if frame.av_frame.pict_type != PictureType.I:
        return _encode_jpeg(frame)
    return _BufferedGop(replace(gop.bitstream), gop.packets[:1], frame.time)


def _encode_jpeg(frame: Frame) -> _BufferedGop:
    size = fit_even_size(frame.size, MAX_IMAGE_SIDE)
    bgr = cv2.cvtColor(resize_image(frame.rgb(), size), cv2.COLOR_RGB2BGR)
    _, data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    packet = _BufferedPacket(data.tobytes(), frame.time, DisplayTransform(size))
    return _BufferedGop(_JPEG_BITSTREAM, [packet], frame.time)


def _decode_packets(
    bitstream: _Bitstream, packets: Sequence[_BufferedPacket]
) -> Iterator[DecodedFrame]:
    """Yields only the frames that were added to the buffer."""
    decoder = av.CodecContext.create(bitstream.codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.extradata, decoder.thread_count = bitstream.extradata, 1
    for index in range(len(packets) + 1):
        av_packet = None  # drains the decoder
        if index < len(packets):
            av_packet = av.Packet(packets[index].data)
            av_packet.pts = index
        with suppress(av.FFmpegError):
            for av_frame in decoder.decode(av_packet):
                if av_frame.pts is not None and (packet := packets[av_frame.pts]).display:
                    yield DecodedFrame(packet.time, av_frame, packet.display)
