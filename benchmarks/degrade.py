"""Degraded copies of a dataset, which simulate worse cameras and encoders."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import av
import cv2

from nightmoves.core.arrays import Array
from nightmoves.core.parallel import map_in_order
from nightmoves.video.display import ACCURATE_INTERPOLATION
from nightmoves.video.files import find_videos
from nightmoves.video.frames import sample_frames
from nightmoves.video.reader import read_frames


@dataclass(frozen=True)
class Degradation:
    transform: Callable[[Array], Array] = lambda rgb: rgb
    fps: int = 30
    options: dict[str, str] = field(default_factory=lambda: {"crf": "18", "preset": "veryfast"})

    def write_dataset(self, source: Path, out: Path) -> Path:
        def write_clip(path: Path) -> None:
            target = out / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            frames = list(sample_frames(read_frames(path), self.fps))
            with av.open(str(target), "w") as container:
                stream = container.add_stream("libx264", self.fps, self.options)
                stream.cctx.width, stream.cctx.height = frames[0].size
                for frame in frames:
                    rgb_frame = av.VideoFrame.from_ndarray(self.transform(frame.rgb()), "rgb24")
                    yuv_frame = rgb_frame.reformat(
                        format="yuv420p", interpolation=ACCURATE_INTERPOLATION
                    )
                    container.mux(stream.encode(yuv_frame))
                container.mux(stream.encode(None))

        list(map_in_order(write_clip, find_videos(source)))
        return out


def darken_image(rgb: Array) -> Array:
    return cv2.convertScaleAbs(rgb, alpha=1 / 4)


DEGRADATIONS = {
    "a quarter of the levels, CRF 18": Degradation(darken_image),
    "10 fps": Degradation(fps=10),
    "5 fps": Degradation(fps=5),
    "100 kbit per second": Degradation(options={"b": "100k", "preset": "veryfast"}),
}
