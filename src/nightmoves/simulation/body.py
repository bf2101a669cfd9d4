"""Conversion of an animated `Actor` to renderable solids: a body of capsules, and its props."""

from dataclasses import dataclass

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.simulation import materials
from nightmoves.simulation.actor import (
    HAND_ANCHORS,
    NECK_LENGTH,
    SIDE_SIGNS,
    SPINE_LENGTH,
    Actor,
    Prop,
)
from nightmoves.simulation.geometry import (
    Material,
    Solid,
    Vector3,
    Y,
    Z,
    make_capsule,
    make_rotation,
    make_vector,
    rotate_points,
)
from nightmoves.simulation.skeleton import EAR_OFFSETS, EYE_OFFSETS, NOSE_OFFSET, Skeleton

STATURE_RANGE = (0.88, 1.1)
"""Scale factor of the 1.7 m actor."""
GIRTH_RANGE = (0.85, 1.3)
"""Scale factor of the trunk and limb radii."""


@dataclass(frozen=True)
class Figure:
    """An actor's solids and joints in world coordinates."""

    body: list[Solid]
    """Empty if `Actor.visible` is false."""
    props: list[Solid]
    joints: FloatArray
    """(frames, 17, 3)"""
    hips: FloatArray
    """(frames, 3): the pelvis position, which cameras aim at."""
    head: FloatArray
    """(frames, 3)"""
    vehicle_length: float
    """In metres if the props form a vehicle, otherwise 0."""


def build_figure(actor: Actor, stature: float | None = None, *, detailed: bool = False) -> Figure:
    """Build the solids of `actor`, scaled by `stature` (sampled if None).

    `detailed` adds facial features, shoulders and tapered limbs.
    """
    stature = stature or actor.draw(*STATURE_RANGE)
    facing = actor.facing
    skeleton = Skeleton.from_actor(actor)
    rotation = skeleton.rotation
    position = skeleton.position
    parts = _build_body(actor, skeleton, detailed)
    hands = [limbs.hand for limbs in skeleton.limbs]
    body = [part.apply_transform(rotation, position, stature) for part in parts if actor.visible]
    props = []
    material_count = 1 + max((prop.material_index for prop in actor.props), default=0)
    prop_materials = [materials.sample_cloth(actor.rng) for _ in range(material_count)]
    for prop in actor.props:
        anchor_rotation, anchor_position = (
            (make_rotation(Z, facing), np.zeros(3))
            if prop.anchor == "ground"
            else (rotation, position)
        )
        origin = (
            hands[HAND_ANCHORS.index(prop.anchor)]
            if prop.anchor in HAND_ANCHORS
            else 0 * actor.hips
        )
        props.append(
            _build_prop(prop, origin, prop_materials[prop.material_index]).apply_transform(
                anchor_rotation, anchor_position, stature
            )
        )
    head = actor.hips + rotate_points(actor.trunk(), (0, 0, SPINE_LENGTH + NECK_LENGTH))
    vehicle_lengths = [
        max(prop.size) for prop in actor.props if prop.anchor == "body" and not actor.visible
    ]
    vehicle_length = max(vehicle_lengths, default=0.0)
    hips, head = (
        (rotate_points(rotation, point) + position) * stature for point in (actor.hips, head)
    )
    return Figure(body, props, skeleton.joints * stature, hips, head, vehicle_length)


def _build_prop(prop: Prop, origin: FloatArray, material: Material) -> Solid:
    x, y, z = (side / 2 for side in prop.size)
    half_length = max(z - x, 0) if prop.shape == "capsule" else 0.0
    rotation = make_rotation(Z, prop.yaw) @ make_rotation(Y, prop.tilt)
    rotation = np.broadcast_to(rotation, (len(origin), 3, 3))
    centre = origin + np.asarray(prop.at)
    return Solid(prop.shape, (x, y, z - half_length), centre, rotation, material, half_length, True)


def _build_body(actor: Actor, skeleton: Skeleton, detailed: bool) -> list[Solid]:
    """Build the body parts with random clothing, in the actor's coordinate frame."""
    rng, girth = actor.rng, actor.draw(*GIRTH_RANGE)
    shirt, trousers, shoes = (materials.sample_cloth(rng) for _ in range(3))
    skin = materials.sample_skin(rng)
    hair = materials.sample_hair(rng)
    sleeve = shirt if actor.chance(0.45) else skin
    lower_leg = trousers if actor.chance(0.7) else skin
    trunk_rotation = skeleton.trunk_rotation
    head_rotation = skeleton.head_rotation
    neck = skeleton.neck
    parts: list[Solid] = []

    def add_part(
        origin: FloatArray,
        rotation: FloatArray,
        offset: Vector3,
        radii: Vector3,
        material: Material,
        half_length: float = 0.0,
    ) -> None:
        centre = origin + rotate_points(rotation, offset)
        parts.append(Solid("capsule", radii, centre, rotation, material, half_length, True))

    def add_limb(start: FloatArray, end: FloatArray, radius: float, material: Material) -> None:
        parts.append(make_capsule(start, end, radius * girth, material))

    add_part(
        actor.hips, trunk_rotation, (0, 0, 0.3), (0.11 * girth, 0.165 * girth, 0.09), shirt, 0.17
    )
    pelvis_rotation = make_rotation(Y, 0.4 * actor.lean)
    add_part(
        actor.hips, pelvis_rotation, (0, 0, 0.02), (0.11 * girth, 0.16 * girth, 0.13), trousers
    )
    add_part(neck, trunk_rotation, (0, 0, 0), (0.05, 0.05, 0.08), skin)
    add_part(neck, head_rotation, (0.02, 0, 0.12), (0.092, 0.075, 0.112), skin)
    hair_length = actor.draw(0.03, 0.12) if actor.chance(0.25) else 0.0
    add_part(
        neck,
        head_rotation,
        (-0.015, 0, 0.155 - hair_length),
        (0.098, 0.086, 0.095),
        hair,
        hair_length,
    )
    if actor.chance(0.2):  # coat or skirt
        add_part(
            actor.hips,
            pelvis_rotation,
            (0, 0, -0.08),
            (0.15 * girth, 0.19 * girth, 0.1),
            shirt,
            0.14,
        )
    if actor.chance(0.1):  # rucksack
        add_part(actor.hips, trunk_rotation, (-0.17, 0, 0.3), (0.09, 0.14, 0.1), shoes, 0.1)
    for side, sign in enumerate(SIDE_SIGNS):
        shoulder, elbow, hand, hip, knee, ankle = skeleton.limbs[side]
        add_limb(hip, knee, 0.075, trousers)
        add_limb(knee, ankle, 0.052, lower_leg)
        add_limb(
            ankle + make_vector(-0.02, 0, -0.02),
            ankle + make_vector(0.14, sign * 0.02, -0.02),
            0.04,
            shoes,
        )
        add_limb(shoulder, elbow, 0.047, shirt)
        add_limb(elbow, hand, 0.035, sleeve)
        add_part(hand, trunk_rotation, (0, 0, 0), (0.045, 0.04, 0.055), skin)
        if detailed:
            add_limb(neck, shoulder, 0.05, shirt)
            add_limb(hip, (hip + knee) / 2, 0.086, trousers)
            add_limb(knee, (knee + ankle) / 2, 0.062, lower_leg)
            add_limb(elbow, (elbow + hand) / 2, 0.042, sleeve)
            add_part(neck, head_rotation, EYE_OFFSETS[side], (0.008, 0.017, 0.011), hair)
            add_part(neck, head_rotation, EAR_OFFSETS[side], (0.016, 0.01, 0.028), skin)
    if detailed:
        add_part(neck, head_rotation, NOSE_OFFSET, (0.018, 0.015, 0.026), skin)
        add_part(neck, head_rotation, (0.05, 0, 0.055), (0.052, 0.052, 0.045), skin)  # jaw
        add_part(neck, head_rotation, (0.099, 0, 0.06), (0.008, 0.024, 0.006), hair)  # mouth
        if actor.chance(0.2):  # cap
            add_part(neck, head_rotation, (0, 0, 0.195), (0.104, 0.092, 0.07), shoes)
            add_part(neck, head_rotation, (0.08, 0, 0.18), (0.1, 0.075, 0.012), shoes)
        elif actor.chance(0.12):  # hood
            add_part(neck, head_rotation, (-0.035, 0, 0.12), (0.115, 0.105, 0.145), shirt)
    return parts
