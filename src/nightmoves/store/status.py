"""The live state of a `watch`, and the files through which a separate `review` reads it.

None of it is in the database, so a heartbeat causes no commit and no rewrite of the views.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Protocol

import msgspec
import numpy as np

from nightmoves.core.geometry import Box
from nightmoves.core.storage import compute_digest, get_file_age_seconds
from nightmoves.report.skeletons import draw_person
from nightmoves.store import Store
from nightmoves.store.media import render_still
from nightmoves.tracking.pose import KEYPOINT_COUNT
from nightmoves.tracking.posture import Posture
from nightmoves.tracking.visits import Visitor
from nightmoves.video.frames import Frame
from nightmoves.video.images import encode_image

_DIRECTORY = ".live"
_STATUS_FILE = "status.json"
_VIEW_REQUEST_FILE = "view-request"
_JPEG_END_MARKER = b"\xff\xd9"
_HEARTBEAT_SECONDS = 5.0
MAX_HEARTBEAT_AGE_SECONDS = 20.0
_VIEW_REQUEST_SECONDS = 15.0
"""`watch` writes the cameras' views for this long after a page asked for one."""


@dataclass(frozen=True)
class CameraView:
    """One frame, and the people in it."""

    frame: Frame
    timestamp: float
    visitors: Sequence[Visitor] = ()

    def encode_image(self) -> bytes:
        """Return a brightened JPEG image, with each person's box and skeleton."""
        image = render_still(self.frame).copy()
        size = image.shape[1], image.shape[0]
        scale = size[0] / self.frame.size[0]
        for visitor in self.visitors:
            box = Box.from_clipped_xyxy(np.multiply(visitor.box.xyxy, scale), size)
            keypoints = (
                np.zeros((KEYPOINT_COUNT, 3)) if visitor.keypoints is None else visitor.keypoints
            )
            draw_person(image, visitor.track_id, box, (keypoints * (scale, scale, 1)).tolist())
        return encode_image(image)


@dataclass(frozen=True)
class CameraStatus:
    name: str
    state: Literal["starting", "online", "offline"]
    cause: str | None = None
    offline_since: float | None = None
    fps: float = 0.0
    """The frames that are analyzed each second."""
    people: tuple[Posture, ...] = ()
    view_timestamp: float | None = None
    """The Unix time of the latest frame."""


@dataclass(frozen=True)
class WatchStatus:
    state: Literal["running", "stopped", "unresponsive"]
    timestamp: float
    """When `watch` last reported, in Unix seconds."""
    utc_offset: float
    cameras: tuple[CameraStatus, ...]
    problems: tuple[str, ...] = ()
    """Whatever keeps alerts from arriving or events from being stored, other than a camera."""

    @property
    def is_healthy(self) -> bool:
        is_all_online = all(camera.state == "online" for camera in self.cameras)
        return self.state == "running" and is_all_online and not self.problems


class StatusSource(Protocol):
    def get_status(self) -> WatchStatus | None:
        """Return None if no `watch` has used the directory."""

    def get_view(self, camera: str) -> bytes | None:
        """Return the camera's latest frame as a JPEG image."""


class StatusWriter:
    """Overwrites its files in place and never syncs them, so the system coalesces the writes."""

    def __init__(self, store: Store) -> None:
        self._directory = store.directory / _DIRECTORY
        self._written_states: object = None
        self._write_time = 0.0
        self._has_views = True

    def publish_status(self, status: WatchStatus, source: StatusSource) -> None:
        """Write on each change of a state and each heartbeat. Raises `OSError` on a full disk."""
        states = status.state, status.problems, [(c.state, c.cause) for c in status.cameras]
        is_due = time.monotonic() - self._write_time >= _HEARTBEAT_SECONDS
        if not is_due and states == self._written_states:
            return
        self._written_states, self._write_time = states, time.monotonic()
        self._directory.mkdir(exist_ok=True)
        if status.state == "running" and _is_view_requested(self._directory):
            self._has_views = True
            for camera in status.cameras:
                if image := source.get_view(camera.name):
                    _overwrite_file(self._directory / _get_view_name(camera.name), image)
        elif self._has_views:
            self._has_views = False
            for path in self._directory.glob("*.jpg"):
                path.unlink(missing_ok=True)
        _overwrite_file(self._directory / _STATUS_FILE, msgspec.json.encode(status))


class StatusReader:
    """The `StatusSource` of a `watch` in another process."""

    def __init__(self, store: Store) -> None:
        self._store, self._directory = store, store.directory / _DIRECTORY
        self._status: WatchStatus | None = None

    def get_status(self) -> WatchStatus | None:
        with suppress(OSError, msgspec.DecodeError):  # The file may be partly written.
            data = (self._directory / _STATUS_FILE).read_bytes()
            self._status = msgspec.json.decode(data, type=WatchStatus)
        if (status := self._status) is None:
            return None
        if status.state == "stopped" or not self._store.is_writer_running():
            return _mark_unwatched(status, "stopped", "watch is not running")
        if abs(time.time() - status.timestamp) > MAX_HEARTBEAT_AGE_SECONDS:
            return _mark_unwatched(status, "unresponsive", "watch does not respond")
        return status

    def get_view(self, camera: str) -> bytes | None:
        with suppress(OSError):
            (self._directory / _VIEW_REQUEST_FILE).touch()
            data = (self._directory / _get_view_name(camera)).read_bytes()
            return data if data.endswith(_JPEG_END_MARKER) else None
        return None


def _mark_unwatched(
    status: WatchStatus, state: Literal["stopped", "unresponsive"], cause: str
) -> WatchStatus:
    cameras = tuple(
        CameraStatus(camera.name, "offline", cause, camera.offline_since or status.timestamp)
        for camera in status.cameras
    )
    return replace(status, state=state, cameras=cameras, problems=())


def _get_view_name(camera: str) -> str:
    return f"{compute_digest(camera)}.jpg"


def _is_view_requested(directory: Path) -> bool:
    return get_file_age_seconds(directory / _VIEW_REQUEST_FILE) < _VIEW_REQUEST_SECONDS


def _overwrite_file(path: Path, data: bytes) -> None:
    """Truncating to zero first would make ext4 flush the file when it is closed."""
    with path.open("r+b" if path.exists() else "wb") as file:
        file.write(data)
        file.truncate()
