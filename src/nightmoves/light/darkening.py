"""Synthetic darkening, by the ARID paper's gamma curve or by a simulated sensor."""

import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.core.errors import Failure, UsageError, require_choice
from nightmoves.core.parallel import ProgressCallback, ignore_progress
from nightmoves.core.storage import StrPath, validate_output_path
from nightmoves.light.curves import correct_gamma
from nightmoves.light.files import Conversion, convert_array, convert_files
from nightmoves.light.sensor import Sensor, SensorSimulator, to_linear
from nightmoves.report.tables import write_json
from nightmoves.video.frames import convert_to_rgb
from nightmoves.video.source import VideoSource
from nightmoves.video.writer import DARK_CRF

DARKENING_RECORD_FILE = "darkening.json"
DARKENING_MODES = ("gamma", "sensor")
# The ARID paper's distribution of γ: normal, clipped from below.
GAMMA_MEAN = 0.2
GAMMA_STD = 0.07
MIN_GAMMA = 0.1


@dataclass(frozen=True)
class Darkening:
    """Darkening settings. A file's parameters depend only on `seed` and the file's name."""

    mode: str = "gamma"
    seed: int = 0
    gamma: float | None = None
    """A fixed γ for all files. If None, γ is sampled for each file."""

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, DARKENING_MODES)
        if self.seed < 0:
            raise UsageError(f"seed must be at least 0, got {self.seed}")
        if self.gamma is not None and self.mode != "gamma":
            raise UsageError(f"gamma requires mode 'gamma', got mode {self.mode!r}")
        if self.gamma is not None and not 0 < self.gamma < math.inf:
            raise UsageError(f"gamma must be finite and above 0, got {self.gamma}")

    def get_parameters(self, name: str) -> dict[str, Any]:
        """Return the sampled parameters of the file `name`, in a JSON-serialisable form."""
        parameters = self._sample_parameters(self._create_rng(name))
        return asdict(parameters) if isinstance(parameters, Sensor) else {"gamma": parameters}

    def darken_images(self, images: Iterable[Array], name: str) -> Iterator[UInt8Array]:
        rng = self._create_rng(name)
        images = map(convert_to_rgb, images)
        if isinstance(parameters := self._sample_parameters(rng), Sensor):
            return map(SensorSimulator(parameters, rng).simulate_frame, map(to_linear, images))
        return (correct_gamma(image, parameters) for image in images)

    def _create_rng(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(name.encode(errors="replace"))])

    def _sample_parameters(self, rng: np.random.Generator) -> Sensor | float:
        if self.mode == "sensor":
            return Sensor.from_rng(rng)
        return self.gamma or max(MIN_GAMMA, rng.normal(GAMMA_MEAN, GAMMA_STD))


def darken(
    array: Array, mode: str = "gamma", *, seed: int = 0, gamma: float | None = None
) -> UInt8Array:
    """Darken an image or a video, in any shape that `enhance` accepts."""
    darkening = Darkening(mode, seed, gamma)
    return convert_array(array, lambda frames, _: darkening.darken_images(frames, ""))


def darken_files(
    source: StrPath,
    out: StrPath,
    mode: str = "gamma",
    *,
    seed: int = 0,
    gamma: float | None = None,
    fps: float | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> list[Conversion | Failure]:
    """Darken an image, video or directory, and record the parameters in `darkening.json`."""
    darkening, target = Darkening(mode, seed, gamma), Path(out)
    input_source = VideoSource.from_address(source, fps)
    record_path = target / DARKENING_RECORD_FILE
    if not input_source.path.is_dir():
        output_path = target / input_source.path.name if target.is_dir() else target
        record_path = Path(f"{output_path}.{DARKENING_RECORD_FILE}")
        validate_output_path(record_path, overwrite=overwrite)
    results = convert_files(
        input_source,
        target,
        lambda images, name, _: darkening.darken_images(images, name),
        asdict(darkening),
        crf=DARK_CRF,
        overwrite=overwrite,
        progress=progress,
    )
    if file_parameters := {
        result.name: darkening.get_parameters(result.name)
        for result in results
        if isinstance(result, Conversion)
    }:
        write_json(record_path, {"mode": mode, "seed": seed, "files": file_parameters})
    return results
