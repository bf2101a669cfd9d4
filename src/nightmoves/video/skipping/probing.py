"""Measuring motion in a group of pictures (GOP) by decoding a few of its packets.

Packet sizes alone do not show motion: at a constant bitrate, an encoder spends on noise whatever
it has not spent on a runner. So some packets are decoded, in one of two ways:

- With B-frames, the other (anchor) frames do not depend on them, and are decoded and compared.
- Otherwise each frame depends on all earlier ones. An H.264 decoder that is given one packet
  without its references outputs grey plus that frame's residual, and exports its motion vectors.
"""

import math
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import av
import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.video.display import DecodedFrame, DisplayTransform
from nightmoves.video.frames import resize_image
from nightmoves.video.gop import GroupOfPictures, Packet
from nightmoves.video.grid import compute_grid_size
from nightmoves.video.skipping.config import SkippingConfig

_MACROBLOCK_PIXELS = 16
_RESIDUAL_DECODER_OPTIONS = {
    "flags2": "+showall+export_mvs",
    "flags": "+output_corrupt",
    "skip_loop_filter": "all",
}


@dataclass(frozen=True)
class ResidualMaps:
    """The residuals of pairs of consecutive frames. Motion shows in both, and noise does not."""

    noise: float
    """The largest standard deviation of a residual's local contrast, in grey levels."""
    far_bodies: FloatArray
    """(pairs, rows, columns): contrast at a distant person's size, in standard deviations."""
    near_bodies: FloatArray
    """Its mean square at a near person's size, raised where motion vectors are long."""


@dataclass(frozen=True)
class Probe:
    """Its maps are in the coded orientation, before rotation.

    With neither `changes` nor `residuals`, motion after the keyframe cannot be ruled out.
    """

    keyframe: FloatArray
    changes: FloatArray | None = None
    """(count, rows, columns): the local contrast between consecutive anchor frames."""
    residuals: ResidualMaps | None = None


class Prober:
    """Probes the GOPs of one stream. Each thread reuses its decoders, which are slow to create."""

    def __init__(
        self, stream: av.VideoStream, config: SkippingConfig, *, keyframe_only: bool
    ) -> None:
        self._stream, self._config, self._keyframe_only = stream, config, keyframe_only
        self._local = threading.local()

    def __call__(self, gop: GroupOfPictures) -> Probe | None:
        """None if its frames cannot be decoded."""
        config = self._config
        seconds, anchors = gop.duration_seconds or math.inf, gop.get_anchor_packets()
        max_packets = config.max_decoded_fraction * len(gop.packets)
        probes_inside = not self._keyframe_only and seconds <= config.max_gop_seconds
        compares_anchors = (
            probes_inside
            and 1 < len(anchors) <= max_packets
            and _measure_max_interval(anchors) <= config.probe_interval_seconds
        )
        packets = anchors if compares_anchors else anchors[:1]
        frames = _decode_packets(self._get_decoder("anchors", {}), packets)
        images = [self._compute_luma_grid(frame) for frame in frames]
        if len(images) != len(packets) or len({image.shape for image in images}) > 1:
            return None
        if compares_anchors:
            changes = [compute_local_contrast(b - a, config) for a, b in pairwise(images)]
            return Probe(images[0], np.stack(changes))
        if probes_inside and self._stream.cctx.name == "h264" and len(anchors) == len(gop.packets):
            pairs = _select_packet_pairs(anchors, seconds / config.probe_interval_seconds)
            sizes = [packet.size for packet in anchors[1:]]
            if 0 < 2 * len(pairs) < max_packets and self._is_uniform(
                sizes, config.uniformity_tolerance_bytes
            ):
                return Probe(images[0], residuals=self._measure_residuals(pairs))
        return Probe(images[0])

    def _get_decoder(self, name: str, options: dict[str, str]) -> av.VideoCodecContext:
        decoders: dict[str, av.VideoCodecContext] = vars(self._local)
        if name not in decoders:
            template = self._stream.cctx
            decoder = av.CodecContext.create(template.name, "r")
            assert isinstance(decoder, av.VideoCodecContext)
            decoder.extradata, decoder.thread_count = template.extradata, 1
            decoder.width, decoder.height = template.width, template.height
            decoder.options, decoders[name] = dict(options), decoder
        return decoders[name]

    def _measure_residuals(self, pairs: Sequence[Sequence[Packet]]) -> ResidualMaps | None:
        config, decoder = self._config, self._get_decoder("residuals", _RESIDUAL_DECODER_OPTIONS)
        packets = [packet for pair in pairs for packet in pair]
        frames = [frame for packet in packets for frame in _decode_packets(decoder, [packet])]
        residuals = [compute_local_contrast(self._compute_luma_grid(f), config) for f in frames]
        speeds = [self._compute_block_speeds(frame) for frame in frames]
        exported_count = sum(speed is not None for speed in speeds)
        if (
            len(frames) != 2 * len(pairs)
            or exported_count < config.min_motion_vector_fraction * len(frames)
            or not self._is_uniform(
                [r.mean() for r in residuals], config.uniformity_tolerance_levels
            )
        ):
            return None
        noises = [max(float(np.sqrt(np.mean(r**2))), config.min_residual_noise) for r in residuals]
        deviations = np.stack([r / noise for r, noise in zip(residuals, noises, strict=True)])
        displacement = np.ones(config.displacement_cells[::-1], np.uint8)
        nearby = np.stack([cv2.dilate(deviation, displacement) for deviation in deviations])
        far_bodies = np.maximum(deviations[::2] + nearby[1::2], deviations[1::2] + nearby[::2]) / 2
        energy = np.minimum(deviations, config.max_residual_deviations) ** 2
        energy += [
            np.zeros_like(energy[0]) if speed is None else config.fast_block_energy * speed
            for speed in speeds
        ]
        near_bodies = [
            cv2.blur(pair_energy, config.near_body_cells, borderType=cv2.BORDER_CONSTANT)
            for pair_energy in (energy[::2] + energy[1::2]) / 2
        ]
        return ResidualMaps(max(noises), far_bodies, np.stack(near_bodies))

    def _is_uniform(self, values: Sequence[float], tolerance: float) -> bool:
        """If not, some frames may only repeat the last, as with a slow shutter."""
        low, high = np.quantile(values, self._config.uniformity_quantiles)
        return bool(high <= self._config.max_uniformity_ratio * low + tolerance)

    def _compute_block_speeds(self, frame: av.VideoFrame) -> FloatArray | None:
        """From 0 to 1. A body that the encoder tracks has a small residual, but long vectors."""
        if (side_data := frame.side_data.get("MOTION_VECTORS")) is None:
            return None
        vectors, config = side_data.to_ndarray(), self._config
        lengths = np.hypot(vectors["motion_x"], vectors["motion_y"], dtype=np.float32)
        lengths /= vectors["motion_scale"]
        shape = [-(-side // _MACROBLOCK_PIXELS) for side in (frame.height, frame.width)]
        rows, columns = (
            np.minimum(vectors[name] // _MACROBLOCK_PIXELS, count - 1)
            for name, count in zip(("dst_y", "dst_x"), shape, strict=True)
        )
        slow, fast = config.slow_block_pixels, config.fast_block_pixels
        speeds = np.zeros(shape, np.float32)
        speeds[rows, columns] = (lengths.clip(slow, fast) - slow) / (fast - slow)
        return resize_image(
            speeds, compute_grid_size((frame.width, frame.height), config.grid_rows)
        )

    def _compute_luma_grid(self, frame: av.VideoFrame) -> Array:
        size = frame.width, frame.height
        grid_size = compute_grid_size(size, self._config.grid_rows)
        return DecodedFrame(0, frame, DisplayTransform(size)).luma(grid_size)


def compute_local_contrast(change: Array, config: SkippingConfig) -> Array:
    """The difference between `change` at a distant person's size and in its surroundings."""
    return cv2.absdiff(
        cv2.blur(change, config.far_body_cells), cv2.blur(change, config.surround_cells)
    )


def _select_packet_pairs(
    packets: Sequence[Packet], interval_count: float
) -> list[Sequence[Packet]]:
    """Two consecutive packets at each boundary between equal parts of a GOP."""
    part_count = math.ceil(interval_count - 0.01)  # absorbs rounded timestamps
    starts = (max(1, len(packets) * part // part_count) for part in range(1, part_count))
    return [packets[start : start + 2] for start in starts]


def _measure_max_interval(packets: Sequence[Packet]) -> float:
    ticks = np.diff([packet.pts for packet in packets]).max(initial=0)
    return float(ticks * (packets[0].time_base or 0))


def _decode_packets(
    decoder: av.VideoCodecContext, packets: Iterable[Packet]
) -> Iterable[av.VideoFrame]:
    with suppress(av.FFmpegError):  # the caller counts the frames
        for packet in (*packets, None):
            yield from decoder.decode(packet)
    decoder.flush_buffers()
