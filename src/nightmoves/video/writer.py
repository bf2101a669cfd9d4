"""Streaming video writer."""

from collections.abc import Generator, Iterable
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from nightmoves.core.arrays import Array
from nightmoves.core.errors import MediaError, UsageError
from nightmoves.core.storage import write_atomically
from nightmoves.video.audio import AudioCopier
from nightmoves.video.display import ACCURATE_INTERPOLATION
from nightmoves.video.planes import BT601, BT709, FrameImage, Planes
from nightmoves.video.reader import VideoReader

_MAX_SD_HEIGHT = 576  # players assume BT.601 up to this height
_VP9_CRF_OFFSET = 8  # gives about the quality that H.264 has at the same CRF
WRITABLE_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".ts", ".webm")
DEFAULT_CRF = 20
DARK_CRF = 8
"""Dark video needs a far higher quality, or its few grey levels are smoothed away."""


def write_video(
    path: Path,
    images: Iterable[tuple[float, FrameImage]],
    fps: float | Fraction,
    *,
    source: VideoReader | None = None,
    crf: int = DEFAULT_CRF,
    threads: int = 1,
) -> None:
    """Encode (seconds, image) pairs, with the audio of `source`. The file is written atomically."""
    if path.suffix.lower() not in WRITABLE_SUFFIXES:
        raise UsageError(f"{path}: a video's name must end in {', '.join(WRITABLE_SUFFIXES)}")
    for _ in tee_to_video(path, images, fps, source=source, crf=crf, threads=threads):
        pass


def tee_to_video(
    path: Path,
    images: Iterable[tuple[float, FrameImage]],
    fps: float | Fraction,
    *,
    source: VideoReader | None = None,
    crf: int = DEFAULT_CRF,
    threads: int = 1,
) -> Generator[tuple[float, FrameImage]]:
    """Like `write_video`, but yields each pair, so that one pass can feed two files."""
    images = iter(images)
    first = next(images, None)
    if first is None:
        raise UsageError(f"{path}: there are no frames to write")
    planes = first[1] if isinstance(first[1], Planes) else None
    height, width = (first[1].luma if isinstance(first[1], Planes) else first[1]).shape[:2]
    try:
        with ExitStack() as stack:
            container = stack.enter_context(
                av.open(str(stack.enter_context(write_atomically(path))), "w")
            )
            stream = add_video_stream(container, width, height, fps, crf=crf, threads=threads)
            audio = source and stack.enter_context(AudioCopier(source, container))
            encoder, reformatter, last_pts = stream.cctx, VideoReformatter(), -1
            if planes:
                encoder.colorspace = planes.matrix
            time_base = encoder.time_base
            assert time_base is not None
            duration = round(1 / (fps * time_base))
            for time, image in chain([first], images):
                frame = _convert_to_yuv(image, encoder, reformatter)
                frame.pts = last_pts = max(
                    last_pts + 1, round(time * time_base.denominator / time_base.numerator)
                )
                frame.time_base, frame.duration = time_base, duration
                container.mux(stream.encode(frame))
                if audio:
                    audio.copy_until(time)
                yield time, image
            container.mux(stream.encode(None))
            if audio:
                audio.finish()
    except (av.FFmpegError, OSError) as error:
        raise MediaError(path, f"cannot be written: {error.strerror or error}") from error


def _convert_to_yuv(
    image: FrameImage, encoder: av.VideoCodecContext, reformatter: VideoReformatter
) -> av.VideoFrame:
    if isinstance(image, Planes):
        frame = image.to_av_frame()
        if image.matrix == encoder.colorspace and not image.full_range:
            return frame
    elif encoder.pix_fmt == "yuv420p" and encoder.colorspace == BT601:  # OpenCV is far faster here
        planes: Array = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
        return av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
    else:
        frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), "rgb24")
    return reformatter.reformat(
        frame,
        src_color_range=frame.color_range,
        format=encoder.pix_fmt,
        dst_colorspace=Colorspace.ITU601 if encoder.colorspace == BT601 else Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
        interpolation=ACCURATE_INTERPOLATION,
        threads=1,
    )


def add_video_stream(
    container: OutputContainer,
    width: int,
    height: int,
    fps: float | Fraction,
    *,
    crf: int,
    threads: int,
) -> av.VideoStream:
    """H.264, or VP9 where the container is WebM."""
    rate = Fraction(fps).limit_denominator(1001)
    stream: av.VideoStream
    if container.format.name == "webm":
        options = {
            "crf": str(crf + _VP9_CRF_OFFSET),
            "b": "0",
            "deadline": "realtime",
            "cpu-used": "6",
        }
        stream = container.add_stream("libvpx-vp9", rate, options)
    else:
        # AVI has no timestamps, which B-frames would need. The simpler entropy coder makes files
        # 6% larger, and encodes the noise of a brightened image a third faster.
        options = {"crf": str(crf), "preset": "superfast", "bf": "0", "coder": "vlc"}
        stream = container.add_stream("libx264", rate, options)
    encoder = stream.cctx
    encoder.width, encoder.height = width, height
    encoder.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"
    encoder.time_base = 1 / rate if container.format.name == "avi" else Fraction(1, 90000)
    stream.time_base = encoder.time_base
    encoder.color_range = ColorRange.MPEG
    encoder.colorspace = BT709 if height > _MAX_SD_HEIGHT else BT601
    encoder.thread_count, encoder.thread_type = threads, "AUTO"
    return stream
