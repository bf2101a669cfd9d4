"""The thresholds of the person tracker."""

from dataclasses import dataclass, field

from nightmoves.tracking.kalman import KalmanConfig
from nightmoves.tracking.posture import PostureConfig


@dataclass(frozen=True)
class TrackerConfig:
    """A *length* is the longer side of a tracklet's box, and an *update* is one detector run."""

    # Association.
    strong_confidence: float = 0.3
    """A detection with this confidence can start a tracklet. A weaker one can only continue one."""
    min_similarity: float = 0.12
    """For matching a strong detection."""
    min_strict_similarity: float = 0.3
    """For matching a weak detection, and for the first round, of recently seen people."""
    recent_seconds: float = 0.5
    """A tracklet is recently seen, and its box is extrapolated, for this long."""
    uncertainty_margin: float = 1.5
    """Boxes are also compared after widening by this many standard deviations of the position."""
    size_tolerance: float = 1.5
    """That comparison loses weight once the boxes' lengths differ by more than this factor."""
    weak_noise_scale: float = 2.0
    """The standard deviation of a weak detection over that of a strong one."""
    max_duplicate_overlap: float = 0.75
    """A detection that overlaps more with someone who was just seen starts no tracklet."""

    min_moving_speed: float = 0.3
    """In lengths per second. A faster person is moving, even if the gate sees no change."""

    # Linking a runner's first two boxes.
    max_runner_speed: float = 7.0
    """In heights per second, of a box that may hold only half of the body."""
    max_runner_height_ratio: float = 2.0
    """The height of both boxes together over that of the smaller."""

    # Following a lost person by the gate's changes.
    max_change_gap_lengths: float = 0.1
    """Changes that are closer to their box are merged into a candidate."""
    min_change_lengths: float = 0.55
    """The smallest size of that candidate."""
    max_change_lengths: float = 1.6
    """Its largest size."""
    min_change_area_fraction: float = 0.12
    """Its smallest area, over that of the last strong detection. Less is a shadow or a trace."""
    max_bystander_overlap: float = 0.3
    """The fraction of another person's box that it may cover."""

    # Confirmation, by the geometric mean of the detector's and the pose network's confidence.
    confirmation_score: float = 0.5
    """The default."""
    moving_confirmation_score: float = 0.38
    """Lower, because most false boxes are furniture, which never moves."""
    wide_confirmation_score: float = 0.54
    """Higher, because a wide box may be an animal."""
    wide_moving_confirmation_score: float = 0.72
    """For a wide box that is not known to be at rest."""
    min_wide_aspect: float = 0.85
    """A box with a larger width over height is wide."""
    min_wide_fraction: float = 0.4
    """A tracklet counts as wide if more of its recent boxes were."""
    max_resting_speed: float = 0.3
    """In lengths per second."""
    min_change_overlap: float = 0.5
    """A change belongs to a tracklet if more of it lies within the box."""
    min_moving_fraction: float = 0.5
    """A tracklet counts as moving if this many of its recent updates had such a change."""
    min_updates: int = 3
    """Whether a tracklet moves or rests is unknown before this."""
    probation_updates: int = 3
    """A tracklet that starts on another person may be a part of them, and must outlast this."""
    mean_window_updates: int = 4
    """The window of a tracklet's running means."""
    pose_window_updates: int = 3
    """The window of its mean pose confidence."""

    min_pose_confidence: float = 0.7
    """With this mean, the pose network recognises a person whom the detector does not."""

    # Timeouts.
    tentative_timeout_seconds: float = 0.7
    """For an unconfirmed tracklet without any detection."""
    lost_timeout_seconds: float = 3.0
    """For a confirmed one."""
    exit_timeout_seconds: float = 1.0
    """For a confirmed one whose centre has left the frame."""
    unrecognized_timeout_seconds: float = 5.0
    """For one that no network recognises, and that has moved since one last did."""
    still_timeout_seconds: float = 60.0
    """For one that no network recognises, and that looks as it did when one last did."""
    lying_timeout_seconds: float = 600.0
    """For a person on the floor whom no network recognises."""
    max_step_seconds: float = 1.2
    """The detector pauses while nothing changes, so only this much of a pause is counted."""

    kalman: KalmanConfig = field(default_factory=KalmanConfig)
    posture: PostureConfig = field(default_factory=PostureConfig)


DEFAULT_TRACKER_CONFIG = TrackerConfig()
