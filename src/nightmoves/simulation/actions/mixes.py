"""The weighted sets of actions from which training samples clips and performances."""

from typing import Literal

from nightmoves.core.labels import OTHER
from nightmoves.simulation.actions.action import Action, Variant
from nightmoves.simulation.actions.catalogue import ACTIONS, EVERYDAY_VARIANTS, VARIANTS

type MixName = Literal["varied", "everyday"]

_BASE_VARIANTS = tuple(
    Variant(action.label, action.perform, action.seconds, camera)
    for action in ACTIONS
    for camera in (action.view_metres, action.mount)
)

EVERYDAY_MIX = {
    **{variant: 2 for variant in (*_BASE_VARIANTS, *VARIANTS) if variant.label != OTHER},
    **dict.fromkeys(EVERYDAY_VARIANTS, 3),
}
"""Sampling weights within a label. `Other` comes only from the module `other_unambiguous`."""


def list_mix_actions(mix: MixName) -> list[Action]:
    """List the actions of `mix`, each repeated in proportion to its sampling weight."""
    match mix:
        case "varied":
            return [*ACTIONS, *(variant.action for variant in VARIANTS)]
        case "everyday":
            return [
                variant.action for variant, weight in EVERYDAY_MIX.items() for _ in range(weight)
            ]
    raise ValueError(f"mix must be 'varied' or 'everyday', got {mix!r}")
