"""Simulating compression artifacts in memory."""

from fractions import Fraction
from typing import Literal

import av
import numpy as np

from nightmoves.core.arrays import UInt8Array

Codec = Literal["libx264", "mpeg4"]


def compress_frames(luma: UInt8Array, codec: Codec, quantizer: int) -> UInt8Array:
    """Grey frames (frames, height, width) of even size, encoded and decoded again."""
    _, height, width = luma.shape
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    encoder.time_base = Fraction(1, 30)
    encoder.thread_count = 1
    if codec == "libx264":
        encoder.options = {"preset": "ultrafast", "qp": str(quantizer), "deblock": "0:0"}
    else:
        encoder.options = {"qmin": str(quantizer), "qmax": str(quantizer)}
    decoder = av.CodecContext.create("h264" if codec == "libx264" else codec, "r")
    decoder.thread_count = 1
    neutral_chroma = np.full((height // 2, width), 128, np.uint8)
    packets = []
    for index, image in enumerate(luma):
        frame = av.VideoFrame.from_ndarray(np.vstack([image, neutral_chroma]), "yuv420p")
        frame.pts = index
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    frames = [frame for packet in [*packets, None] for frame in decoder.decode(packet)]
    return np.stack([frame.to_ndarray()[:height] for frame in frames])
