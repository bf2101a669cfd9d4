"""The address of a file, a stream or a camera."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

from nightmoves.core.errors import MediaError, UsageError
from nightmoves.core.redaction import is_url, redact_address
from nightmoves.core.storage import StrPath

CAMERA_PREFIX = "camera:"


@dataclass(frozen=True, repr=False)
class VideoSource:
    """An address and how to read it. Printing it never shows a password."""

    address: str
    fps: float | None = None
    """The frame rate, used only if the video has no timestamps."""
    ca_file: Path | None = None
    """The certificates to trust for TLS, instead of the default list."""
    rotate: float = 0.0
    """The clockwise rotation in degrees that turns the displayed image upright."""

    def __post_init__(self) -> None:
        check_fps(self.fps)
        if not math.isfinite(self.rotate):
            raise UsageError(f"rotate must be a finite number of degrees, not {self.rotate}")
        if self.ca_file and not self.ca_file.is_file():
            raise UsageError(f"{self.ca_file}: there is no such file of certificates")

    @classmethod
    def from_address(
        cls,
        value: StrPath,
        fps: float | None = None,
        ca_file: StrPath | None = None,
        *,
        rotate: float | None = None,
    ) -> VideoSource:
        source = value if isinstance(value, VideoSource) else cls(os.fspath(value))
        return replace(
            source,
            fps=source.fps if fps is None else fps,
            ca_file=Path(ca_file) if ca_file else source.ca_file,
            rotate=source.rotate if rotate is None else rotate,
        )

    @property
    def is_stream(self) -> bool:
        has_scheme = is_url(self.address) or self.address.lower().startswith(CAMERA_PREFIX)
        return has_scheme and not os.path.lexists(self.address)

    @property
    def name(self) -> str:
        return self.address if os.path.lexists(self.address) else redact_address(self.address)

    @property
    def path(self) -> Path:
        if self.is_stream:
            raise MediaError(self.name, "only scan and watch read streams; name a file")
        return Path(self.address)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


def is_stream(value: StrPath) -> bool:
    return VideoSource.from_address(value).is_stream


def check_fps(fps: float | None) -> None:
    if fps is not None and not 0 < fps < math.inf:
        raise UsageError(f"fps must be a positive number, not {fps}")
