"""A side-by-side comparison of all enhancers, as in Figure 9 of the ARID paper."""

from collections import deque
from pathlib import Path

from nightmoves.core.storage import StrPath, validate_output_path
from nightmoves.light.enhancers import ENHANCER_METHODS, Enhancer
from nightmoves.light.statistics import Histograms
from nightmoves.video.files import IMAGE_SUFFIXES
from nightmoves.video.frames import convert_to_rgb
from nightmoves.video.images import read_image
from nightmoves.video.reader import read_frames_to_middle
from nightmoves.video.source import VideoSource

_WARM_UP_FRAME_COUNT = 15
"""The number of frames that `auto` receives, so that its temporal filter converges."""


def compare_enhancers(source: StrPath, out: StrPath, *, overwrite: bool = False) -> None:
    """Plot each enhancer's output and histograms for an image or a video's middle frame."""
    from nightmoves.report.canvas import check_figure_suffix, save_figure
    from nightmoves.report.histograms import plot_histograms

    path = VideoSource.from_address(source).path
    check_figure_suffix(Path(out))
    validate_output_path(Path(out), overwrite=overwrite, inputs=[path])
    if path.suffix.lower() in IMAGE_SUFFIXES:
        recent_images = [read_image(path, deep=True)[0]]
    else:
        recent_images = [
            frame.to_deep_rgb()
            for frame in deque(read_frames_to_middle(path), maxlen=_WARM_UP_FRAME_COUNT)
        ]
    images = {"original": convert_to_rgb(recent_images[-1])}
    for method in ENHANCER_METHODS:
        *_, images[method] = Enhancer(method).enhance_images(
            recent_images if method == "auto" else recent_images[-1:]
        )
    histograms = {name: Histograms.from_image(image) for name, image in images.items()}
    save_figure(plot_histograms(histograms, images), Path(out))
