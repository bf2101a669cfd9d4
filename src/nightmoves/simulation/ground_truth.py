"""Rendered frames with lazily computed ground truth: boxes, masks and keypoints."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray, UInt8Array
from nightmoves.light.sensor import DISPLAY_GAMMA, SensorSimulator
from nightmoves.simulation.render import Rendering
from nightmoves.simulation.skeleton import FACE_JOINT_COUNT
from nightmoves.simulation.world import ObjectKind, World

# COCO's keypoint visibility flags.
OUTSIDE = 0
HIDDEN = 1
VISIBLE = 2
_FACE_DEPTH_TOLERANCE_METRES = 0.05
"""Maximum depth of a visible face keypoint behind the person's rendered surface."""
_BODY_DEPTH_TOLERANCE_METRES = 0.24
"""The same for body keypoints, which lie inside the limbs and trunk."""


@dataclass(frozen=True)
class Annotation:
    """The ground truth of one object in one frame."""

    id: int
    """1-based index among the scene's subjects, and the object's value in `SceneFrame.mask`."""
    kind: ObjectKind
    box: tuple[int, int, int, int]
    """x1, y1, x2, y2 of the visible pixels; x2 and y2 are exclusive."""
    visible: float
    """The fraction of the silhouette that is neither occluded nor outside the image."""
    joints: FloatArray | None
    """For a person, (17, 3) COCO keypoints: x, y, and `OUTSIDE`, `HIDDEN` or `VISIBLE`."""


@dataclass(frozen=True)
class SceneFrame:
    time: float
    picture: UInt8Array = field(repr=False)
    """uint8, with shape (height, width, 3) in RGB or (height, width) in greyscale."""
    _world: World = field(repr=False)
    _rendering: Rendering = field(repr=False)

    @property
    def daylight(self) -> UInt8Array:
        """The same view, well exposed and without sensor noise."""
        return _expose_daylight(self._rendering.radiance)

    @property
    def depth(self) -> FloatArray:
        """(height, width): metres along the optical axis, and 10,000 where no solid is hit."""
        return self._rendering.depth

    @cached_property
    def mask(self) -> Array:
        """(height, width): the object ID at each pixel, or 0 for the background and props."""
        return np.append(self._solid_object_ids, 0).astype(np.uint16)[self._rendering.solid_indices]

    @cached_property
    def objects(self) -> list[Annotation]:
        """The annotations of all objects with at least one visible pixel."""
        labelled = [
            (instance.kind, instance.joints) for instance in self._world.instances if instance.kind
        ]
        objects = []
        for object_id, (kind, joints) in enumerate(labelled, 1):
            object_mask = (self.mask == object_id).view(np.uint8)
            if visible_area := cv2.countNonZero(object_mask):
                x, y, width, height = cv2.boundingRect(object_mask)
                silhouette_area = self._rendering.compute_silhouette_area(
                    self._solid_object_ids == object_id
                )
                box = (x, y, x + width, y + height)
                visible_fraction = visible_area / max(silhouette_area, visible_area)
                keypoints = None if joints is None else self._project_keypoints(joints, object_mask)
                objects.append(Annotation(object_id, kind, box, visible_fraction, keypoints))
        return objects

    @cached_property
    def _solid_object_ids(self) -> Array:
        """The object ID of each solid, or 0 if the solid is unlabelled."""
        instances = self._world.instances
        is_labelled = np.array([instance.kind is not None for instance in instances])
        return np.repeat(
            is_labelled.cumsum() * is_labelled, [len(instance.solids) for instance in instances]
        )

    def _project_keypoints(self, joints: FloatArray, object_mask: Array) -> FloatArray:
        frame_index = self._rendering.frame_index
        size = object_mask.shape[::-1]
        pixels, joint_depth = self._world.camera.project_points(
            joints[frame_index], frame_index, size
        )
        in_image = (joint_depth > 0) & ((pixels >= 0) & (pixels < size)).all(1)
        x, y = np.where(in_image[:, None], pixels, 0).astype(int).T
        tolerance = np.where(
            np.arange(len(x)) < FACE_JOINT_COUNT,
            _FACE_DEPTH_TOLERANCE_METRES,
            _BODY_DEPTH_TOLERANCE_METRES,
        )
        is_visible = joint_depth - self.depth[y, x] < tolerance * object_mask[y, x]
        return np.column_stack(
            [pixels, np.where(in_image, np.where(is_visible, VISIBLE, HIDDEN), OUTSIDE)]
        )


def compute_action_times(frames: Sequence[SceneFrame]) -> tuple[float, float]:
    """Return the first and last time at which a joint has at least 1/4 of the peak speed.

    If no joint moves, the interval is the whole clip.
    """
    joint_tracks = [
        instance.joints for instance in frames[0]._world.instances if instance.joints is not None
    ]
    max_displacement = np.zeros(len(frames) - 1)
    for joints in joint_tracks:
        frame_joints = joints[[frame._rendering.frame_index for frame in frames]]
        max_displacement = np.maximum(
            max_displacement, np.linalg.norm(np.diff(frame_joints, axis=0), axis=2).max(1)
        )
    active_indices = np.flatnonzero(max_displacement >= max_displacement.max() / 4)
    return frames[active_indices[0]].time, frames[active_indices[-1] + 1].time


def capture_frames(
    world: World,
    renderings: Iterable[Rendering],
    times: Iterable[float],
    sensor_simulator: SensorSimulator | None,
) -> Iterator[SceneFrame]:
    """Convert `renderings` to frames, exposed as daylight if `sensor_simulator` is None."""
    for time, rendering in zip(times, renderings, strict=True):
        expose = sensor_simulator.simulate_frame if sensor_simulator else _expose_daylight
        yield SceneFrame(float(time), expose(rendering.radiance), world, rendering)


def _expose_daylight(radiance: FloatArray) -> UInt8Array:
    """Apply Reinhard tone mapping and gamma encoding."""
    exposed = 3 * radiance / (1 + 3 * radiance)
    return np.rint(255 * exposed ** (1 / DISPLAY_GAMMA)).astype(np.uint8)
