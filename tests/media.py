"""Small media files for tests, written with PyAV directly rather than with our writer."""

from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter


def create_texture(height, width, seed=0):
    noise = np.random.default_rng(seed).random((height, width)).astype(np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), 2.5)
    return cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def gray_to_rgb(grey):
    return np.stack([grey] * 3, axis=-1)


def create_indexed_images(frames=30, size=(64, 48)):
    """Flat frames whose level, 20 + 3 × index, identifies them."""
    return [np.full((size[1], size[0], 3), 20 + 3 * index, np.uint8) for index in range(frames)]


def create_sliding_square_images(times, speed=(30, 0), size=(160, 120)):
    """A square that crosses a still background at `speed` pixels a second."""
    background, square = create_texture(size[1], size[0]), create_texture(40, 40, seed=1)
    images = []
    for time in times:
        image = background.copy()
        x, y = 30 + round(speed[0] * time), 40 + round(speed[1] * time)
        image[y : y + 40, x : x + 40] = square
        images.append(gray_to_rgb(image))
    return images


def encode_video(
    path,
    images,
    *,
    fps=30,
    times=None,
    codec="libx264",
    pixel_format="yuv420p",
    full_range=False,
    options=None,
    muxer_options=None,
    audio_codec=None,
    configure_stream=None,
):
    """`audio_codec` adds a 440 Hz tone. `configure_stream` is called before writing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxer_options or {}) as container:
        defaults = {"crf": "4", "preset": "veryfast"} if codec == "libx264" else {}
        stream = container.add_stream(codec, fps, defaults | (options or {}))
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt, stream.cctx.thread_count = pixel_format, 1
        stream.cctx.color_range = 2 if full_range else 1
        if configure_stream:
            configure_stream(stream)
        track = audio_codec and container.add_stream(audio_codec, 48000, layout="mono")
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame = VideoReformatter().reformat(
                frame,
                format=pixel_format,
                interpolation=Interpolation.BICUBIC | Interpolation.ACCURATE_RND,
                dst_color_range=2 if full_range else 1,
            )
            frame.pts = round(times[index] * fps) if times is not None else index
            frame.time_base = Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if track:
            add_tone(container, track, len(images) / fps)
    return path


def add_tone(container, track, seconds):
    wave = 8000 * np.sin(2 * np.pi * 440 * np.arange(round(48000 * seconds)) / 48000)
    frame = av.AudioFrame.from_ndarray(wave.astype(np.int16)[None], "s16", "mono")
    frame.sample_rate, frame.pts, frame.time_base = 48000, 0, Fraction(1, 48000)
    container.mux(track.encode(frame) + track.encode(None))


def remux_video(source, target, shift_seconds=0.0):
    with av.open(str(source)) as input_container, av.open(str(target), "w") as output_container:
        stream = output_container.add_stream_from_template(input_container.streams.video[0])
        for packet in input_container.demux(video=0):
            if packet.size:
                shift = round(shift_seconds / packet.time_base)
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                packet.stream = stream
                output_container.mux(packet)
    return target


def truncate_file(path, fraction):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * fraction)])
    return path
