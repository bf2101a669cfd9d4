"""The image that an alert carries. It holds camera pixels only if the alert's rule opts in."""

import numpy as np

from nightmoves.alerts.config import SnapshotMode
from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box
from nightmoves.core.labels import FALL, MOTION
from nightmoves.core.storage import compute_digest
from nightmoves.events.event import TrackView
from nightmoves.report.skeletons import render_skeleton
from nightmoves.store import Store
from nightmoves.store.events import MEDIA_DIRECTORY
from nightmoves.store.media import render_thumbnail
from nightmoves.store.outbox import Alert
from nightmoves.store.recorder import RecordedEvent
from nightmoves.store.status import CameraView
from nightmoves.tracking.pose import PoseEstimator
from nightmoves.video.images import encode_image

_SKELETON_SUFFIX = "-skeleton.jpg"
"""Any other stored snapshot is a camera image, as are all that version 0.2 stored."""


def encode_snapshot(recorded: RecordedEvent, store: Store, mode: SnapshotMode) -> bytes | None:
    """Return a JPEG image, or None. It may run the pose network, so keep it off camera threads."""
    match mode:
        case "skeleton":
            return _encode_skeleton(recorded)
        case "image":
            return _encode_camera_image(recorded, store)
        case "none":
            return None


def encode_current_snapshot(view: CameraView, track_id: int, mode: SnapshotMode) -> bytes | None:
    """Return a JPEG image of the present moment. A skeleton needs `track_id` to be in view."""
    if mode == "image":
        return view.encode_image()
    visitor = next((visitor for visitor in view.visitors if visitor.track_id == track_id), None)
    if mode == "none" or visitor is None:
        return None
    caption = "Lying" if visitor.posture == "lying" else None
    return encode_image(
        render_skeleton(view.frame.size, visitor.box, visitor.keypoints, caption=caption)
    )


def build_snapshot_path(alert: Alert, mode: SnapshotMode) -> str:
    """Return a path relative to the store's directory, which records the snapshot's `mode`."""
    suffix = _SKELETON_SUFFIX if mode == "skeleton" else ".jpg"
    return f"{MEDIA_DIRECTORY}/alert-{compute_digest(alert.key)}{suffix}"


def is_snapshot_allowed(path: str, mode: SnapshotMode) -> bool:
    """Return whether a rule with `mode` may send the stored snapshot at `path`."""
    return mode == "image" or (mode == "skeleton" and path.endswith(_SKELETON_SUFFIX))


def _encode_skeleton(recorded: RecordedEvent) -> bytes:
    event, view = recorded.event, recorded.view
    keypoints = None if event.label == MOTION else _estimate_pose(view)
    caption = "Fallen" if event.label == FALL else None
    return encode_image(render_skeleton(recorded.frame_size, view.box, keypoints, caption=caption))


def _estimate_pose(view: TrackView) -> FloatArray | None:
    """Return the keypoints (17, 3) in the frame's pixels, or None if `view` has no crop."""
    if view.crop is None:
        return None
    image, region = view.crop
    scale = min(np.divide(image.size, region[2:]))
    offset = (image.size - scale * np.array(region[2:])) / 2 - scale * np.array(region[:2])
    corners = np.reshape(view.box.xyxy, (2, 2)) * scale + offset
    [keypoints] = PoseEstimator()(image, [Box.from_clipped_xyxy(corners.flat, image.size)])
    keypoints[:, :2] = (keypoints[:, :2] - offset) / scale
    return keypoints


def _encode_camera_image(recorded: RecordedEvent, store: Store) -> bytes | None:
    if recorded.crops:
        return encode_image(render_thumbnail(recorded.crops))
    stored = store.events.find_event(recorded.event.id or "")  # a fall from before a restart
    thumbnail = stored.media.thumbnail if stored else None
    return (store.directory / thumbnail).read_bytes() if thumbnail else None
