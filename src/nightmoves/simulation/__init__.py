"""A simulator of human actions in low light. `Action`, `Actor` and `Prop` define new actions."""

from nightmoves.simulation.actions import ACTIONS, Action
from nightmoves.simulation.actor import LEFT, RIGHT, Actor, Prop

__all__ = ["ACTIONS", "LEFT", "RIGHT", "Action", "Actor", "Prop"]
