"""Copying a video's audio to a new file."""

import heapq
import math
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from typing import Any, Self

import av
from av.container import OutputContainer

from nightmoves.video.reader import VideoReader, open_container
from nightmoves.video.timing import TimestampNormalizer, can_restart, repair_outlier_timestamps

_MP4_CODECS = ("aac", "mp3", "ac3", "eac3", "alac")
_CODECS_BY_FORMAT = {
    "mp4": (*_MP4_CODECS, "opus", "flac"),
    "ipod": ("aac", "ac3", "alac"),
    "mov": (*_MP4_CODECS, "pcm_s16le", "pcm_s16be", "pcm_alaw", "pcm_mulaw"),
    "matroska": (*_MP4_CODECS, "opus", "flac", "vorbis", "pcm_s16le", "pcm_alaw", "pcm_mulaw"),
    "avi": ("mp3", "mp2", "ac3", "pcm_s16le", "pcm_alaw", "pcm_mulaw"),
    "mpegts": ("aac", "mp3", "mp2", "ac3"),
    "webm": ("opus", "vorbis"),
}
_DEFAULT_PACKET_SECONDS = 0.02
_SAMPLE_RATE = 48000
_ENCODER_BY_FORMAT = {"webm": "libopus", "avi": "pcm_s16le"}


class AudioCopier:
    """Copies packet audio track, and transcodes it if the output container lacks its codec."""

    def __init__(self, source: VideoReader, output: OutputContainer) -> None:
        self._start, self._output = source.start_seconds, output
        self._path, self._inputs = source.source.path, ExitStack()
        self._tracks: dict[int, tuple[av.AudioStream, bool]] = {}
        self._copied_until = -math.inf
        for stream in source.container.streams.audio:
            if not stream.cctx or not stream.cctx.sample_rate:
                continue
            if (
                is_copied := stream.cctx.codec.canonical_name
                in _CODECS_BY_FORMAT[output.format.name]
            ):
                track = output.add_stream_from_template(stream)
            else:
                codec = _ENCODER_BY_FORMAT.get(output.format.name, "aac")
                track = output.add_stream(codec, _SAMPLE_RATE)  # type: ignore[assignment]
                track.cctx.layout = "mono" if stream.cctx.channels == 1 else "stereo"
            self._tracks[stream.index] = track, is_copied
        self._packets = heapq.merge(*map(self._read_track, self._tracks), key=lambda item: item[0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._inputs.close()

    def copy_until(self, seconds: float) -> None:
        while self._copied_until <= seconds and (item := next(self._packets, None)):
            self._copied_until, packet = item
            track, is_copied = self._tracks[packet.stream_index]
            if is_copied:
                packet.stream = track
                self._output.mux(packet)
                continue
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                continue
            for frame in frames:
                self._output.mux(track.encode(frame))

    def finish(self) -> None:
        self.copy_until(math.inf)
        for track, is_copied in self._tracks.values():
            if not is_copied:
                self._output.mux(track.encode(None))

    def _read_track(self, index: int) -> Iterator[tuple[float, av.Packet[Any]]]:
        """One track's packets up to the first error, with their times in the output."""
        container = self._inputs.enter_context(open_container(self._path))
        stream = container.streams[index]
        time_base = float(stream.time_base or 1)
        packets = (packet for packet in container.demux(stream) if packet.pts is not None)
        with suppress(av.InvalidDataError):  # the reader reports where the file is truncated
            if (first := next(packets, None)) is None:
                return
            step = (first.duration or 0) * time_base or _DEFAULT_PACKET_SECONDS
            normalizer = TimestampNormalizer(step, wraps=can_restart(container))
            offset = (first.pts or 0) * time_base - self._start
            items = (((packet.pts or 0) * time_base, packet) for packet in chain([first], packets))
            for timestamp, packet in repair_outlier_timestamps(items, step):
                time = offset + normalizer.normalize_timestamp(timestamp)
                packet.pts = packet.dts = round(time / time_base)
                yield time, packet
