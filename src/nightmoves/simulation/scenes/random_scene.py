"""Random indoor and outdoor scenes, for training and evaluation."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from nightmoves.light.sensor import Sensor, sample_log_uniform
from nightmoves.simulation.actions import ACTIONS
from nightmoves.simulation.actions.floor import fall, lie_down
from nightmoves.simulation.actions.posture import sit
from nightmoves.simulation.geometry import X, Y, make_vector
from nightmoves.simulation.scenes.animals import Activity, Animal, Species
from nightmoves.simulation.scenes.people import GetUp, Perform, Person, Stay, Step, WalkTo
from nightmoves.simulation.scenes.plants import Plant
from nightmoves.simulation.scenes.scene import Scene, SceneElement
from nightmoves.simulation.scenes.site import Site
from nightmoves.simulation.scenes.vehicles import Vehicle, VehicleModel

# Element n is the probability that a scene has n subjects of that kind.
PERSON_COUNT_PROBABILITIES = (0.1, 0.36, 0.26, 0.14, 0.08, 0.06)
ANIMAL_COUNT_PROBABILITIES = (0.7, 0.24, 0.06)
VEHICLE_COUNT_PROBABILITIES = (0.55, 0.33, 0.12)
PLANT_COUNT_PROBABILITIES = (0.45, 0.3, 0.15, 0.1)
ACTIVITY_PROBABILITIES = {"walk": 0.45, "act": 0.2, "stand": 0.1, "sit": 0.1, "floor": 0.15}
"""The distribution of a person's next activity."""
# (low, high) sampling ranges. Speeds are in metres per second.
WALKING_SPEED = (0.6, 1.6)
RUNNING_SPEED = (2.3, 3.8)
DRIVING_SPEED = (1.5, 7.0)
WIND_RADIANS = (0.02, 0.15)

_STATIONARY_ACTIONS = [
    action
    for action in ACTIONS
    if action.label in ("Drink", "Jump", "Pick", "Pour", "Turn", "Wave")
]
_SIT_STEP = Perform(sit, 2)
_FLOOR_STEPS = (Perform(fall, 2), Perform(lie_down, 3))
_INDOOR_SPECIES: tuple[Species, ...] = ("dog", "dog", "cat")


def draw_scene(
    seed: int,
    *,
    seconds: float = 6.0,
    people: int | None = None,
    animals: int | None = None,
    vehicles: int | None = None,
    plants: int | None = None,
    indoors: bool | None = None,
    aspect: float = 16 / 9,
) -> Scene:
    """Sample a scene framed for the `aspect` ratio. Arguments that are None are sampled too."""
    # Independent of the stream that `render_scene` derives from the same seed.
    rng = np.random.default_rng([seed, 1])
    indoors = (rng.random() < 0.5 and not vehicles) if indoors is None else indoors

    def sample_range(fixed_count: int | None, probabilities: Sequence[float]) -> range:
        return range(
            rng.choice(len(probabilities), p=probabilities) if fixed_count is None else fixed_count
        )

    site = Site(rng, indoors, aspect)
    vehicle_subjects = [
        _sample_vehicle(site, seconds)
        for _ in sample_range(vehicles, (1,) if indoors else VEHICLE_COUNT_PROBABILITIES)
    ]
    scenery: list[SceneElement] = [*site.sample_walls(), *site.sample_furniture()]
    plant_subjects = [_sample_plant(site) for _ in sample_range(plants, PLANT_COUNT_PROBABILITIES)]
    subjects: list[SceneElement] = [
        _sample_person(site, seconds) for _ in sample_range(people, PERSON_COUNT_PROBABILITIES)
    ]
    subjects += [
        _sample_animal(site, seconds) for _ in sample_range(animals, ANIMAL_COUNT_PROBABILITIES)
    ]
    subjects += vehicle_subjects + plant_subjects
    return Scene(
        subjects, seconds, scenery, site.viewpoint, site.sample_light(), Sensor.from_rng(rng), seed
    )


def _sample_person(site: Site, seconds: float) -> Person:
    """Sample a person whose script starts before time 0, so that early frames vary in pose."""
    rng, script = site.rng, list[Step]()
    start_position = position = site.sample_free_position(0.35)
    lead_seconds = rng.uniform(0, 4)
    remaining_seconds = seconds + lead_seconds
    while remaining_seconds > 0:
        activity = rng.choice(list(ACTIVITY_PROBABILITIES), p=list(ACTIVITY_PROBABILITIES.values()))
        steps: list[Perform | Stay | GetUp] = []
        if activity == "walk":
            target = site.sample_free_position(0.35, start=position)
            speed = rng.uniform(*(RUNNING_SPEED if rng.random() < 0.12 else WALKING_SPEED))
            script.append(WalkTo(target, speed))
            remaining_seconds -= 0.5 + np.hypot(*np.subtract(target, position)) / speed
            position = target
        elif activity == "act":
            action = site.choose_option(_STATIONARY_ACTIONS)
            steps = [Perform(action.perform, rng.uniform(*action.seconds))]
        elif activity == "stand":
            steps = [Stay(rng.uniform(1, 3))]
        else:
            descent_step = _SIT_STEP if activity == "sit" else site.choose_option(_FLOOR_STEPS)
            steps = [descent_step, Stay(rng.uniform(2, 8)), GetUp()]
        script += steps
        remaining_seconds -= sum(step.seconds for step in steps)
    return Person(start_position, tuple(script), -lead_seconds, rng.uniform(0, 2 * np.pi))


def _sample_animal(site: Site, seconds: float) -> Animal:
    path = [site.sample_free_position(0.3)]
    for _ in range(2 + int(seconds / 2)):
        path.append(site.sample_free_position(0.3, start=path[-1]))
    species: Species = site.choose_option(
        _INDOOR_SPECIES if site.indoors else ("dog", *get_args(Species))
    )
    activity: Activity = site.choose_option(get_args(Activity))
    lead_seconds = site.rng.random()
    facing = site.rng.uniform(0, 2 * np.pi)
    return Animal(tuple(path), species, activity, -lead_seconds, facing)


def _sample_vehicle(site: Site, seconds: float) -> Vehicle:
    """Sample a vehicle that is parked, or drives through the view parallel to the back wall."""
    rng, is_parked = site.rng, site.rng.random() < 0.4
    x, y = site.sample_free_position(2.4, far=True)
    y = min(y, site.back_wall_y - 1.3)
    speed = rng.uniform(*DRIVING_SPEED)
    facing = site.choose_option((0, np.pi)) + rng.normal(0, 0.5 if is_parked else 0.08)
    half_path = (
        make_vector(np.cos(facing), np.sin(facing), 0) * speed * seconds / 2 * (not is_parked)
    )
    path = ((x - half_path[X], y - half_path[Y]), (x + half_path[X], y + half_path[Y]))
    model: VehicleModel = site.choose_option(("car", "car", "van"))
    return Vehicle(path, model, speed, facing=facing, headlights=not is_parked)


def _sample_plant(site: Site) -> Plant:
    if site.indoors:
        return Plant(site.sample_free_position(0.4), "potted", site.rng.uniform(0, 0.04))
    is_tree = site.rng.random() < 0.4
    position = site.sample_free_position(0.6, far=is_tree)
    wind = sample_log_uniform(site.rng, *WIND_RADIANS)
    return Plant(position, "tree" if is_tree else "bush", wind)
