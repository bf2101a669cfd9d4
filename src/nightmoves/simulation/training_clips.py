"""The lists of simulated clips that the action models are trained on."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, product

from nightmoves.core.labels import FALL, OTHER
from nightmoves.simulation.actions import ACTIONS, VARIANTS, Variant
from nightmoves.simulation.actions.mixes import EVERYDAY_MIX
from nightmoves.simulation.clips import ClipSpec

_SEED = 2006_03876
"""Distinct from the small seeds that users pass to `simulate`."""
_DEFAULT_CLIPS_PER_ROUND = 3
_CLIPS_PER_ROUND = {OTHER: 6, "Walk": 5, FALL: 4}
"""The labels with more diverse motion get more clips in each round of `list_everyday_clips`."""
_DIM_CLIP_INTERVAL = 7


def list_base_clips(labels: Collection[str], count: int) -> list[ClipSpec]:
    """List `count` hand-held clips for each of `labels`."""
    actions = [action for action in ACTIONS if action.label in labels]
    return [ClipSpec(action, _SEED, index) for index in range(count) for action in actions]


def list_varied_clips(labels: Collection[str], count: int) -> list[ClipSpec]:
    """List `count` hand-held and `count` mounted clips per label, and half as many per variant."""
    base_sources = enumerate(product(ACTIONS, (False, True)), _SEED + 1)
    sources = [(action, seed, mounted, 1) for seed, (action, mounted) in base_sources]
    sources += [
        (variant.action, zlib.crc32(variant.name.encode()), callable(variant.camera), 2)
        for variant in VARIANTS
    ]
    return [
        ClipSpec(action, seed, index, mounted, dim=(index + 1) % _DIM_CLIP_INTERVAL == 0)
        for index in range(count)
        for action, seed, mounted, index_step in sources
        if action.label in labels and index % index_step == 0
    ]


def list_everyday_clips(labels: Collection[str], count: int) -> list[ClipSpec]:
    """List `count` rounds of `EVERYDAY_MIX`. A round of all built-in labels has 48 clips.

    The list for a smaller `count` is a prefix of the list for a larger one.
    """
    streams = {
        action.label: _iter_everyday_clips(action.label)
        for action in ACTIONS
        if action.label in labels
    }
    return [
        spec
        for _ in range(count)
        for label, stream in streams.items()
        for spec in islice(stream, _CLIPS_PER_ROUND.get(label, _DEFAULT_CLIPS_PER_ROUND))
    ]


def _iter_everyday_clips(label: str) -> Iterator[ClipSpec]:
    """Yield clips of `label` indefinitely, by weighted round-robin over its variants."""
    weights = {
        variant: weight for variant, weight in EVERYDAY_MIX.items() if variant.label == label
    }
    clip_counts = Counter[Variant]()
    while True:
        variant = min(weights, key=lambda entry: (clip_counts[entry] + 0.5) / weights[entry])
        action, index = variant.action, clip_counts[variant]
        clip_counts[variant] += 1
        # Cached flow is keyed by label, seed and index, so each variant needs a distinct seed.
        seed = zlib.crc32(f"everyday {variant.name} {action.seconds} {action.view_metres}".encode())
        is_dim = (seed + index) % _DIM_CLIP_INTERVAL == 0
        yield ClipSpec(action, seed, index, mounted=callable(variant.camera), dim=is_dim)
