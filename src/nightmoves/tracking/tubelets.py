"""Cutting tracks into tubelets: a few seconds of frames, with the crop that the model reads."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box, Size
from nightmoves.tracking.blobs import MIN_WINDOW_STEPS, QUIET_SECONDS
from nightmoves.tracking.posture import Posture, PostureSpan
from nightmoves.tracking.visits import Track, TrackKind
from nightmoves.video.frames import Frame, get_tick_index

WHOLE_FRAME_SIDE = 288
"""A frame with a side this short has too few pixels to gain from cropping a single actor."""
MAX_WORKERS = 4
"""For the tubelets of one video. More would only wait for the tracker, each holding its frames."""
_MIN_VISIBLE_HEIGHT_FRACTION = 0.7  # a lower box at the frame's side shows only part of a person
_PATH_FPS = 5
_MAX_POSTURE_SPANS = 8
_MIN_PAN_LENGTHS = 0.25  # a longer pan, in lengths of a person's box, resembles walking


@dataclass(frozen=True)
class TubeletConfig:
    """Model cards store these fields by name."""

    seconds: float = 2.2
    """The duration of a tubelet within a long movement."""
    hop_seconds: float = 1.1
    """The interval between the starts of two such tubelets."""
    longest_seconds: float = 3.4
    """The longest duration of a movement's last tubelet."""
    lead_seconds: float = 0.45
    """An action starts this long before the gate detects it."""
    lag_seconds: float = 0.1
    """The gate's latency."""
    aspects: tuple[float, float] = (0.6, 1.3)
    """Two values of a box's width over its height."""
    margins: tuple[float, float] = (1.45, 1.03)
    """A crop's height over its box's, at those aspect ratios. A narrow box is a body, and needs
    room for its action; a wide one already contains its path."""
    least_crop_pixels: int = 80
    """A crop's minimum height."""
    least_crop_share: float = 1 / 8
    """Its minimum height as a fraction of the frame's shorter side."""
    whole_frame_share: float = 0.8
    """A crop with a larger fraction of the frame's area becomes the whole frame."""

    def compute_crop(self, box: Box, size: Size) -> Box:
        """A 4:3 crop with a margin around `box`, within a frame of `size`."""
        min_height = max(self.least_crop_pixels, self.least_crop_share * min(size))
        margin = float(np.interp(box.width / box.height, self.aspects, self.margins))
        height = max(margin * box.height, self.margins[1] * box.width * 3 / 4, min_height)
        width, height = min(size[0], round(height * 4 / 3)), min(size[1], round(height))
        if width * height > self.whole_frame_share * size[0] * size[1]:
            return Box(0, 0, *size)
        x = min(max(box.x + (box.width - width) // 2, 0), size[0] - width)
        y = min(max(box.y + (box.height - height) // 2, 0), size[1] - height)
        return Box(x, y, width, height)


@dataclass(frozen=True)
class TrackedFrame:
    frame: Frame
    tracks: list[Track]
    has_changes: bool
    """Whether the gate detected any change."""
    ran_detector: bool
    noise: float
    """The gate's noise estimate, in grey levels."""
    pan: FloatArray | None = None
    """The x and y in pixels by which the scene has moved since the previous frame, if it has."""
    is_camera_upright: bool = True
    """False while the people who walk are consistently tilted or sideways."""


@dataclass(frozen=True)
class Tubelet:
    """The tubelets of a visit cover it without gaps."""

    track: int
    kind: TrackKind
    score: float
    """The track's score."""
    start: float
    end: float
    """The seconds that its label applies to. Its `frames` overlap its neighbours'."""
    box: Box
    crop: Box
    frames: list[Frame]
    boxes: list[Box]
    """The track's box in each of the frames."""
    is_moving: bool
    """If not, it has only one frame."""
    is_last: bool = False
    """Whether its visit ends with it."""
    path: list[tuple[float, Box]] = field(default_factory=list)
    """The track's times and boxes from `start` to `end`, five a second."""
    recent_path: list[tuple[float, Box]] = field(default_factory=list)
    """The same from its first frame until it was cut, which is up to two seconds after `end`."""
    postures: tuple[PostureSpan, ...] = ()
    """The person's latest postures when it was cut."""
    is_observed: bool = True
    is_recognized: bool = True
    """Both are the track's at that time."""
    is_camera_upright: bool = True

    @property
    def last_box(self) -> Box:
        return self.recent_path[-1][1] if self.recent_path else self.box

    def get_postures(self, start: float, end: float) -> set[Posture]:
        """Return the postures that the person had at any time from `start` until before `end`."""
        end_times = [*(span.start_time for span in self.postures[1:]), np.inf]
        return {
            span.posture
            for span, end_time in zip(self.postures, end_times, strict=False)
            if span.start_time < end and end_time > start
        }


@dataclass
class _TrackHistory:
    """The part of a track that has not been cut into tubelets yet."""

    track: Track
    boxes: deque[tuple[float, Box]] = field(default_factory=deque)
    postures: deque[PostureSpan] = field(default_factory=lambda: deque(maxlen=_MAX_POSTURE_SPANS))
    movement_start: float | None = None
    last_moving_time: float = 0.0
    last_observed_time: float = 0.0
    last_shared_time: float = -np.inf
    """When another visit was last in the frame."""

    def record_posture(self) -> None:
        if posture := self.track.posture:
            span = PostureSpan(posture, self.track.posture_start_time)
            if not self.postures or self.postures[-1] != span:
                self.postures.append(span)

    def get_union_box(self, start: float, end: float) -> Box:
        """Around its boxes from `start` to `end`, or else its last box."""
        boxes = [box for time, box in self.boxes if start <= time <= end]
        return Box.from_union(boxes or [self.boxes[-1][1]])

    def get_nearest_box(self, time: float) -> Box:
        return min(self.boxes, key=lambda entry: abs(entry[0] - time))[1]

    def sample_path(self, start: float, end: float) -> list[tuple[float, Box]]:
        entries = (entry for entry in self.boxes if start <= entry[0] < end)
        groups = groupby(entries, lambda entry: get_tick_index(entry[0], _PATH_FPS))
        return [next(group) for _, group in groups]

    def find_exit_time(self, start: float, size: Size) -> float:
        """The last time at which someone who left by the frame's side was mostly visible.

        After it only a leg may remain, which resembles a fall. Infinite if they did not leave.
        """
        boxes = [(time, box) for time, box in self.boxes if time >= start]
        if not boxes or all(0 < x < size[0] - 1 for x in boxes[-1][1].xyxy[::2]):
            return np.inf
        min_height = _MIN_VISIBLE_HEIGHT_FRACTION * max(box.height for _, box in boxes)
        times = (
            t for t, box in boxes if box.height >= min_height and box.xyxy[2] < size[0] and box.x
        )
        return max(times, default=np.inf)


class TubeletBuilder:
    """Cuts tracks where they start and stop moving, and long movements into overlapping parts.

    It buffers only the frames that a tubelet can still need. In a frame with a side of at most
    `whole_frame_side`, a person who is alone is not cropped.
    """

    def __init__(self, config: TubeletConfig, whole_frame_side: int) -> None:
        self._config, self._whole_frame_side = config, whole_frame_side
        self._frames: deque[Frame] = deque()
        self._pans: deque[tuple[float, FloatArray]] = deque()
        self._is_camera_upright = True
        self._histories: dict[object, _TrackHistory] = {}
        self._emitted_until: dict[int, float] = {}

    @property
    def has_pending_movement(self) -> bool:
        """Whether a person or a visit has made a movement that is not yet in a tubelet."""
        return any(
            history.movement_start is not None
            for history in self._histories.values()
            if history.track.track_id or history.track.kind == "person"
        )

    def push(self, tracked: TrackedFrame) -> Iterator[Tubelet]:
        time, self._is_camera_upright = tracked.frame.time, tracked.is_camera_upright
        yield from self._end_missing_tracks(tracked.tracks)
        step = time - self._frames[-1].time if self._frames else 0.0
        self._frames.append(tracked.frame.copy_for_buffering())
        if tracked.pan is not None:
            self._pans.append((time, tracked.pan))
        visit_count = sum(bool(track.track_id) for track in tracked.tracks)
        for track in tracked.tracks:
            history = self._histories.setdefault(track.key, _TrackHistory(track))
            history.track = track
            history.record_posture()
            if visit_count > bool(track.track_id):
                history.last_shared_time = time
            yield from self._update_track(
                history, time, max(QUIET_SECONDS, MIN_WINDOW_STEPS * step)
            )
        starts = [
            h.movement_start for h in self._histories.values() if h.movement_start is not None
        ]
        while self._frames[0].time < min([time, *starts]) - self._config.lead_seconds:
            self._frames.popleft()
        while self._pans and self._pans[0][0] < self._frames[0].time:
            self._pans.popleft()

    def finish(self) -> Iterator[Tubelet]:
        return self._end_missing_tracks([])

    def _update_track(
        self, history: _TrackHistory, time: float, quiet_seconds: float
    ) -> Iterator[Tubelet]:
        config, track, boxes = self._config, history.track, history.boxes
        if track.is_observed or track.is_moving or not boxes:
            history.last_observed_time = time
            boxes.append((time, track.box))
        while time - boxes[0][0] > 2 * config.longest_seconds and len(boxes) > 1:
            boxes.popleft()
        if track.is_moving:
            start = time if history.movement_start is None else history.movement_start
            history.movement_start, history.last_moving_time = start, time
            if time - start + config.lead_seconds > config.longest_seconds:
                yield from self._cut_movement(history, start, has_ended=False)
                hop_seconds = max(config.hop_seconds, quiet_seconds / MIN_WINDOW_STEPS)
                history.movement_start = start + hop_seconds
        elif history.movement_start is not None:
            if time - history.last_moving_time > quiet_seconds:
                yield from self._cut_movement(history, history.movement_start, has_ended=True)
                history.movement_start = None
        elif track.track_id:
            # The first still tubelet is emitted early, because it ends the preceding action.
            emitted_until = self._emitted_until.setdefault(track.track_id, time)
            is_first = emitted_until <= history.last_moving_time + quiet_seconds
            delay = config.lead_seconds + config.hop_seconds if is_first else config.longest_seconds
            if history.last_observed_time - emitted_until > delay:
                yield self._cut_still(history, history.last_observed_time - config.lead_seconds)

    def _end_missing_tracks(self, tracks: list[Track]) -> Iterator[Tubelet]:
        """Emits the remaining tubelets of each track that is not in `tracks`."""
        keys, track_ids = {track.key for track in tracks}, {track.track_id for track in tracks}
        for history in [
            self._histories.pop(key) for key in list(self._histories) if key not in keys
        ]:
            if not (track_id := history.track.track_id):
                continue
            tubelets = []
            if history.movement_start is not None:
                tubelets = list(self._cut_movement(history, history.movement_start, has_ended=True))
            if track_id not in track_ids:  # otherwise a person has inherited this blob's visit
                if not tubelets:
                    tubelets = [self._cut_still(history, history.last_observed_time)]
                tubelets[-1] = replace(tubelets[-1], is_last=True)
                del self._emitted_until[track_id]
            yield from tubelets

    def _cut_movement(
        self, history: _TrackHistory, movement_start: float, *, has_ended: bool
    ) -> Iterator[Tubelet]:
        """The rest of a movement that `has_ended`, or else its next part."""
        if not (track_id := history.track.track_id):
            return
        config, lag = self._config, self._config.lag_seconds
        first = movement_start - config.lead_seconds
        last = history.last_moving_time + lag if has_ended else first + config.seconds
        start = max(0.0, movement_start - 2 * lag)
        if start > self._emitted_until.get(track_id, start):
            yield self._cut_still(history, start)
        start = self._emitted_until.get(track_id, start)
        end = history.last_moving_time if has_ended else last - config.hop_seconds / 2
        end = max(end, start + lag)
        if has_ended and not history.track.is_observed:
            last = min(last, history.find_exit_time(first, self._frames[-1].size))
        frames = [f for f in self._frames if first <= f.time <= last] or [self._frames[-1]]
        if self._is_panned_past(history, frames[0].time, frames[-1].time):
            yield self._cut_still(history, end)
            return
        crop_target = history.get_union_box(first, last + lag)
        yield self._build_tubelet(history, start, end, frames, crop_target, is_moving=True)

    def _is_panned_past(self, history: _TrackHistory, start: float, end: float) -> bool:
        """Whether the camera panned from `start` to `end`, while the person kept their position."""
        pan = sum((shift for time, shift in self._pans if start < time <= end), np.zeros(2))
        first, last = history.get_nearest_box(start), history.get_nearest_box(end)
        travel = np.subtract(last.xyxy, first.xyxy).reshape(2, 2).mean(0) - pan
        return bool(np.hypot(*travel) < _MIN_PAN_LENGTHS * first.longer_side < np.hypot(*pan))

    def _cut_still(self, history: _TrackHistory, end: float) -> Tubelet:
        start = self._emitted_until.get(history.track.track_id or 0, end)
        frame = min(self._frames, key=lambda frame: abs(frame.time - end))
        box = history.get_nearest_box(end)
        return self._build_tubelet(history, start, max(start, end), [frame], box, is_moving=False)

    def _build_tubelet(
        self,
        history: _TrackHistory,
        start: float,
        end: float,
        frames: list[Frame],
        crop_target: Box,
        *,
        is_moving: bool,
    ) -> Tubelet:
        config, track, size = self._config, history.track, frames[0].size
        is_alone = history.last_shared_time < frames[0].time
        is_uncropped = is_alone and min(size) <= self._whole_frame_side
        self._emitted_until[track_id := track.track_id or 0] = end
        return Tubelet(
            track_id,
            track.kind,
            track.score,
            start,
            end,
            box=history.get_union_box(start, end + config.lag_seconds),
            crop=Box(0, 0, *size) if is_uncropped else config.compute_crop(crop_target, size),
            frames=frames,
            boxes=[history.get_nearest_box(frame.time) for frame in frames],
            is_moving=is_moving,
            path=history.sample_path(start, end),
            recent_path=history.sample_path(frames[0].time, np.inf),
            postures=tuple(history.postures),
            is_observed=track.is_observed,
            is_recognized=track.is_recognized,
            is_camera_upright=self._is_camera_upright,
        )
