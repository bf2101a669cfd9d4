"""Selecting the groups of pictures (GOPs) that need decoding."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from statistics import median
from typing import Literal

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.geometry import Box
from nightmoves.core.parallel import map_in_order, raise_if_cancelled
from nightmoves.video.display import DisplayTransform
from nightmoves.video.gop import GroupOfPictures, Packet, split_into_gops
from nightmoves.video.grid import compute_grid_size, create_cell_mask
from nightmoves.video.reader import VideoReader
from nightmoves.video.skipping.config import DEFAULT_SKIPPING_CONFIG, SkippingConfig
from nightmoves.video.skipping.noise_floor import MapKind, NoiseFloor
from nightmoves.video.skipping.probing import Probe, Prober, compute_local_contrast

DecodeMode = Literal["auto", "all", "keyframes"]


@dataclass
class _Candidate:
    gop: GroupOfPictures
    prober: Prober | None
    """None once it has been probed, or if it is too short to probe."""
    _probe: Probe | None = None

    def get_probe(self) -> Probe | None:
        if self.prober:
            self._probe, self.prober = self.prober(self.gop), None
        return self._probe


type _CandidatePair = tuple[_Candidate, _Candidate]
"""A GOP and the next, whose keyframe ends it."""


class GopSkipper:
    """Selects the packets to decode, for the files of one recording in order."""

    def __init__(
        self,
        ignore: Sequence[Box],
        config: SkippingConfig = DEFAULT_SKIPPING_CONFIG,
        *,
        keyframes_only: bool,
    ) -> None:
        self._ignore, self._config, self._keyframes_only = ignore, config, keyframes_only
        self._noise_floor = NoiseFloor(np.empty((0, 0)))  # until the frame size is known
        self._pending_maps: dict[MapKind, FloatArray] = {}
        self._is_tracking = self._tracked_in_gop = False
        self._gate_noises: deque[float] = deque(maxlen=config.gate_noise_frames)
        self._skipped_seconds = 0.0
        self._failed_probe_count = 0
        self._display: DisplayTransform | None = None

    def record_activity(self, *, is_tracking: bool, noise: float) -> None:
        """Call it for each decoded frame, with whether it has a visit, and the gate's `noise`."""
        self._is_tracking = is_tracking
        self._tracked_in_gop |= is_tracking
        self._gate_noises.append(noise)

    def select_packets(
        self, reader: VideoReader, packets: Iterable[Packet], threads: int
    ) -> Iterator[Iterable[Packet]]:
        """Yields runs of packets. Record the activity of a whole run before requesting the next."""
        prober = Prober(reader.stream, self._config, keyframe_only=self._keyframes_only)

        def prepare_candidate(gop: GroupOfPictures) -> _Candidate:
            is_long_enough = len(gop.packets) >= self._config.min_gop_packets
            candidate = _Candidate(gop, prober if is_long_enough else None)
            if gop.duration_seconds and self._is_probing():
                candidate.get_probe()
            return candidate

        candidates = map_in_order(prepare_candidate, split_into_gops(packets), workers=threads)
        pairs = pairwise(chain(candidates, [_Candidate(GroupOfPictures([], None), None)]))
        first = next(pairs, None)
        while first:
            static_pairs: list[_CandidatePair] = []
            yield chain(first[0].gop.packets, self._read_until_static(pairs, reader, static_pairs))
            # The decoder runs ahead of the tracker, which may only now have detected someone.
            if static_pairs and self._is_tracking:
                first = static_pairs[0]
            else:
                first = next((pair for pair in pairs if not self._is_static(*pair, reader)), None)

    def _read_until_static(
        self,
        pairs: Iterator[_CandidatePair],
        reader: VideoReader,
        static_pairs: list[_CandidatePair],
    ) -> Iterator[Packet]:
        """Appends the pair at which it stops to `static_pairs`."""
        for pair in pairs:
            if self._is_static(*pair, reader):
                static_pairs.append(pair)
                return
            yield from pair[0].gop.packets

    def _is_probing(self) -> bool:
        return not self._is_tracking and self._failed_probe_count <= self._config.max_failed_probes

    def _is_static(self, candidate: _Candidate, following: _Candidate, reader: VideoReader) -> bool:
        """Decides on the next GOP, after updating the noise floor with the previous one."""
        raise_if_cancelled()
        config, seconds = self._config, candidate.gop.duration_seconds
        if not self._tracked_in_gop:
            for kind, maps in self._pending_maps.items():
                self._noise_floor.update(kind, maps)
        self._pending_maps, self._tracked_in_gop = {}, self._is_tracking
        if seconds and self._is_probing():
            self._pending_maps = self._compute_maps(candidate, following, reader.display)
        is_static = bool(self._pending_maps) and all(
            self._noise_floor.compute_excess(*item) <= 1 for item in self._pending_maps.items()
        )
        is_static &= self._skipped_seconds < config.max_skip_seconds
        self._skipped_seconds = (self._skipped_seconds + (seconds or 0)) * is_static
        failed_count = 0 if is_static or self._is_tracking else self._failed_probe_count + 1
        self._failed_probe_count = failed_count % (config.max_failed_probes + config.backoff_gops)
        return is_static

    def _compute_maps(
        self, candidate: _Candidate, following: _Candidate, display: DisplayTransform | None
    ) -> dict[MapKind, FloatArray]:
        """The probe's maps in the displayed orientation; empty if they cannot rule out motion."""
        config, probe = self._config, candidate.get_probe()
        if not probe or not display or not self._gate_noises:
            return {}
        maps: dict[MapKind, FloatArray] = {}
        noise, residuals = median(self._gate_noises.copy()), probe.residuals
        if probe.changes is not None:
            maps = {"anchors": probe.changes / noise}
        elif residuals and residuals.noise <= config.max_residual_noise_ratio * noise:
            maps = {"far_bodies": residuals.far_bodies, "near_bodies": residuals.near_bodies}
        next_probe = following.get_probe() if maps or self._keyframes_only else None
        if not next_probe or next_probe.keyframe.shape != probe.keyframe.shape:
            return {}
        change = compute_local_contrast(next_probe.keyframe - probe.keyframe, config)
        maps["keyframes"] = change[None] / noise
        grid_size = compute_grid_size(display.size, config.grid_rows)
        if display != self._display:
            self._display = display
            cell_mask = create_cell_mask(grid_size, display.size, self._ignore)
            self._noise_floor = NoiseFloor(cell_mask, config)
        return {kind: np.stack([display.apply(m, grid_size) for m in maps[kind]]) for kind in maps}
