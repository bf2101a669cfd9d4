"""Scenes of people, animals, vehicles and plants, rendered with their ground truth."""

from nightmoves.simulation.actions.floor import fall, lie_down
from nightmoves.simulation.ground_truth import Annotation, SceneFrame
from nightmoves.simulation.scenes.animals import Animal
from nightmoves.simulation.scenes.people import GetUp, Perform, Person, Stay, WalkTo
from nightmoves.simulation.scenes.plants import Plant
from nightmoves.simulation.scenes.random_scene import draw_scene
from nightmoves.simulation.scenes.scene import Light, Scene, Viewpoint, render_scene
from nightmoves.simulation.scenes.scenery import YARD, Block, Furniture
from nightmoves.simulation.scenes.vehicles import Vehicle
from nightmoves.simulation.skeleton import JOINTS

__all__ = [
    "JOINTS", "YARD", "Animal", "Annotation", "Block", "Furniture", "GetUp", "Light", "Perform",
    "Person", "Plant", "Scene", "SceneFrame", "Stay", "Vehicle", "Viewpoint", "WalkTo",
    "draw_scene", "fall", "lie_down", "render_scene",
]  # fmt: skip
