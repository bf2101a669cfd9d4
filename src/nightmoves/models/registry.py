"""The lookup from an architecture to its model family."""

from typing import Any

from nightmoves.models.appearance.family import AppearanceFamily
from nightmoves.models.arch import CUSTOM_PREFIX, MOTION_ARCHITECTURE, Arch
from nightmoves.models.custom.family import CustomFamily
from nightmoves.models.family import Family
from nightmoves.models.motion.family import MotionFamily


def get_family(architecture: str, arch: Arch | None = None) -> Family[Any]:
    """The family of a card's `architecture`. `arch` is the caller's code for a custom network."""
    if architecture.startswith(CUSTOM_PREFIX):
        return CustomFamily(arch)
    if architecture == MOTION_ARCHITECTURE:
        return MotionFamily()
    return AppearanceFamily()
