"""The built-in actions. Each is a function that animates an `Actor`, listed in `catalogue`."""

from nightmoves.simulation.actions.action import Action, Variant
from nightmoves.simulation.actions.catalogue import ACTIONS, EVERYDAY_VARIANTS, VARIANTS

__all__ = ["ACTIONS", "EVERYDAY_VARIANTS", "VARIANTS", "Action", "Variant"]
