"""The thresholds for skipping groups of pictures (GOPs)."""

from dataclasses import dataclass

from nightmoves.core.geometry import Size


@dataclass(frozen=True)
class MapThreshold:
    """A multiple of a cell's mean, clipped to a range.

    A noisy stream exceeds `maximum` all the time, so it is decoded and cannot hide a visit.
    """

    mean_multiple: float
    minimum: float
    maximum: float


@dataclass(frozen=True)
class SkippingConfig:
    # Which GOPs are probed.
    min_gop_packets: int = 8
    """Probing a shorter GOP would save nothing."""
    max_gop_seconds: float = 5.0
    """Someone who passes more slowly may add too little to any one frame."""
    max_decoded_fraction: float = 0.45
    """Of a GOP's packets. A probe that needs more is not made."""
    max_skip_seconds: float = 120.0
    """After this a GOP is decoded anyway, which measures the change gate's noise again."""
    max_failed_probes: int = 8
    """After this many consecutive probes have skipped nothing, probing pauses."""
    backoff_gops: int = 60
    """The length of that pause."""
    gate_noise_frames: int = 45
    """The change gate's noise is the median over this many decoded frames."""

    # Probes.
    grid_rows: int = 90
    """The approximate number of cells along the frame's shorter side."""
    probe_interval_seconds: float = 0.4
    """A shorter movement does not make a visit."""
    far_body_cells: Size = (2, 4)
    """The size of a distant person."""
    near_body_cells: Size = (6, 12)
    """The size of a near person."""
    surround_cells: Size = (9, 9)
    """The neighbourhood with which a distant person is contrasted."""
    displacement_cells: Size = (9, 3)
    """The area within which a runner moves from one frame to the next."""
    min_residual_noise: float = 0.15
    """In grey levels: the floor of a residual's noise estimate."""
    max_residual_noise_ratio: float = 0.6
    """Of the gate's noise. Noisier residuals could hide someone whom the gate would detect."""
    max_residual_deviations: float = 6.5
    """Residuals are clipped here before they are squared."""
    slow_block_pixels: float = 1.5
    """A motion vector up to this length adds no energy."""
    fast_block_pixels: float = 4.5
    """A motion vector of this length or more adds `fast_block_energy`."""
    fast_block_energy: int = 22
    """In squared deviations."""
    min_motion_vector_fraction: float = 0.7
    """FFmpeg exports no vectors for an occasional frame. For more frames, it has failed."""
    uniformity_quantiles: tuple[float, float] = (0.2, 0.8)
    """Of packet sizes and residuals. If they differ much, some frames only repeat the last."""
    max_uniformity_ratio: float = 2.0
    """The limit for the upper quantile over the lower."""
    uniformity_tolerance_bytes: int = 32
    """Added to that limit for packet sizes."""
    uniformity_tolerance_levels: float = 0.1
    """Added to that limit for residuals."""

    # The noise floor.
    keyframe_threshold: MapThreshold = MapThreshold(7.5, 1.3, 4.5)
    """For the change between two keyframes, in multiples of the gate's noise."""
    anchor_threshold: MapThreshold = MapThreshold(7.6, 1.3, 4.5)
    """For the change between two anchor frames, in multiples of the gate's noise."""
    far_body_threshold: MapThreshold = MapThreshold(5.7, 8.0, 11.0)
    """For residuals, in deviations of their own noise."""
    near_body_threshold: MapThreshold = MapThreshold(8.5, 8.5, 13.0)
    """For residuals, in squared deviations."""
    peak_map_count: int = 3
    """The highest peak is averaged with the mean of this many peaks."""
    warmup_gops: int = 2
    """Nothing is skipped until this many empty GOPs have been measured."""
    mean_window_gops: int = 30
    """The window of each cell's running mean."""
    mean_blur_cells: Size = (5, 5)
    """The spatial smoothing of that mean."""
    artifact_update_gops: int = 4
    """The interval at which the map of probe artifacts is recomputed."""
    artifact_window_gops: int = 12
    """The window over which it is computed."""
    max_artifact_fraction: float = 0.02
    """The fraction of cells that can count as artifacts."""
    artifact_multiple: float = 2.6
    """The threshold in such a cell, over its usual value."""
    min_dynamic_change: float = 3.0
    """In multiples of the gate's noise. A cell that has changed this much twice is ignored."""
    max_dynamic_fraction: float = 0.004
    """The fraction of cells that can count as such a dynamic background."""
    dynamic_decay: float = 0.99
    """The factor by which a cell's past changes decay in each GOP."""
    dynamic_margin_cells: Size = (7, 9)
    """The area that is ignored around each such cell."""


DEFAULT_SKIPPING_CONFIG = SkippingConfig()
