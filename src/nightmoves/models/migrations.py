"""Upgrades of stored cards to the current format, applied in memory whenever a card is read.

Format 1 stored few preprocessing values, and took the rest from the code of its release. Those
values are repeated here under their stored keys, so that a change of default cannot alter the
scores of a stored model.
"""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import msgspec

from nightmoves.core.labels import normalize_label
from nightmoves.datasets.arid import ARID_PREFIX, load_development_clips
from nightmoves.datasets.clips import normalize_group_name
from nightmoves.models.arch import MOTION_ARCHITECTURE
from nightmoves.models.card import Card, Provenance

_FORMAT_1_TONE = {
    "quantiles": (0.005, 0.5, 0.995),
    "median": 0.42,
    "gamma_range": (0.35, 1.0),
    "narrowest_levels": 2.0,
}
_FORMAT_1_FLOW = {"fewest_cells": 8, "longest_step_seconds": 2.0, "vote_for_rest": 0.3}
_FORMAT_1_MOTION = {
    "pose": None,
    "tubelets": {
        "seconds": 2.2,
        "hop_seconds": 1.1,
        "longest_seconds": 3.4,
        "lead_seconds": 0.45,
        "lag_seconds": 0.1,
        "aspects": (0.6, 1.3),
        "margins": (1.45, 1.03),
        "least_crop_pixels": 80,
        "least_crop_share": 0.125,
        "whole_frame_share": 0.8,
    },
    "whole_frame_side": 288,
    "window_steps": 40,
    "hop_steps": 20,
    "fewest_steps": 8,
    "still_cells": 0.02,
}
_FORMAT_1_APPEARANCE = {
    "crop_share": 0.875,
    "short_side": 288,
    "window_seconds": 5,
    "fewest_frames": 8,
    "longest_still_seconds": 2,
    "jpeg_quality": 95,
    "flow_bound": 15.0,
    "flow_tone": {"frames": 30, **_FORMAT_1_TONE},
}


def upgrade_card_fields(fields: dict[str, Any], format_version: int) -> dict[str, Any]:
    """Convert a card's JSON `fields` from `format_version` to the current format."""
    if format_version > 1:
        return fields
    card = msgspec.convert(fields, Card[dict[str, Any]])
    return fields | {
        "preprocessing": _upgrade_preprocessing(card.architecture, card.preprocessing),
        "trained_on": asdict(_upgrade_groups(card.trained_on, card.labels)),
    }


def _upgrade_preprocessing(architecture: str, stored: dict[str, Any]) -> dict[str, Any]:
    if architecture != MOTION_ARCHITECTURE:
        return stored | _FORMAT_1_APPEARANCE
    # A motion model stored only its flow settings, at the top level.
    tone = {"frames": stored.get("tone_steps"), **_FORMAT_1_TONE}
    return {"flow": {**stored, "tone": tone, **_FORMAT_1_FLOW}, **_FORMAT_1_MOTION}


def _upgrade_groups(provenance: Provenance, labels: Iterable[str]) -> Provenance:
    """Format 1 prefixed every group with its label, whether it was ARID's or user-defined."""
    development = load_development_clips()
    groups = set(provenance.groups)
    has_arid_clips = not development.fingerprints.isdisjoint(provenance.fingerprints)
    arid_groups = groups & development.groups if has_arid_clips else set()
    other_groups = groups - arid_groups
    unprefixed_groups = {
        normalize_group_name(group.removeprefix(prefix))
        for prefix in (f"{normalize_label(label)}_" for label in labels)
        for group in other_groups
        if group.startswith(prefix)
    }
    groups = other_groups | unprefixed_groups | {ARID_PREFIX + group for group in arid_groups}
    return replace(provenance, groups=tuple(sorted(groups)))
