"""Training the motion network on simulated data alone, which produces the `sim` model."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial

import torch

from nightmoves.core.parallel import ProgressCallback
from nightmoves.models.arch import MOTION_ARCHITECTURE
from nightmoves.models.card import Card
from nightmoves.models.motion.config import MotionConfig
from nightmoves.models.motion.flow import FlowConfig
from nightmoves.models.motion.keypoints import PoseConfig
from nightmoves.models.motion.network import MotionNetwork
from nightmoves.nn.schedule import TrainingSchedule
from nightmoves.nn.trainer import Stage
from nightmoves.simulation import ACTIONS
from nightmoves.simulation.clips import ClipSpec
from nightmoves.simulation.training_clips import list_base_clips, list_varied_clips
from nightmoves.training.motion.config import TWO_STREAM_TEMPERATURE
from nightmoves.training.motion.dataset import MotionDataset, PoseDataset
from nightmoves.training.motion.losses import compute_flow_loss, compute_pose_loss
from nightmoves.training.motion.simulated_examples import (
    load_simulated_examples,
    load_simulated_performances,
)
from nightmoves.training.plan import TrainingPlan

SIMULATED_LABELS = tuple(action.label for action in ACTIONS)
PRETRAINING_CONFIG = MotionConfig(pose=PoseConfig(), min_steps=6)


@dataclass(frozen=True)
class CurriculumStage:
    name: str
    list_clips: Callable[[Sequence[str]], list[ClipSpec]]
    flow: FlowConfig
    schedule: TrainingSchedule


CURRICULUM = (
    # One variant of each action, from a near camera, with dense and undamped flow.
    CurriculumStage(
        "basics",
        partial(list_base_clips, count=1600),
        FlowConfig(patch_stride=4, texture_threshold=0),
        TrainingSchedule(steps=9000, batch_size=32, learning_rate=4e-3),
    ),
    # Every variant and every camera, with the flow settings of inference.
    CurriculumStage(
        "variety",
        partial(list_varied_clips, count=240),
        FlowConfig(),
        TrainingSchedule(steps=9600, batch_size=32, learning_rate=2e-3, seed=1),
    ),
)
POSE_SCHEDULE = TrainingSchedule(steps=10400, batch_size=1, learning_rate=4e-3, seed=2)
POSES_PER_STEP = 192
PERFORMANCES_PER_LABEL = 4000


def plan_pretraining(progress: ProgressCallback) -> TrainingPlan:
    """Train the flow stream on rendered clips, and then the pose stream on simulated joints."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = MotionNetwork(len(SIMULATED_LABELS), pose=True)

    def build_flow_dataset(stage: CurriculumStage) -> MotionDataset:
        examples = load_simulated_examples(stage.list_clips(SIMULATED_LABELS), stage.flow, progress)
        return MotionDataset(SIMULATED_LABELS, stage.schedule, examples)

    def build_pose_dataset() -> PoseDataset:
        performances = load_simulated_performances(
            SIMULATED_LABELS, PERFORMANCES_PER_LABEL, progress
        )
        return PoseDataset(SIMULATED_LABELS, POSE_SCHEDULE.seed, performances, POSES_PER_STEP)

    stages = [
        Stage(stage.name, stage.schedule, partial(build_flow_dataset, stage), compute_flow_loss)
        for stage in CURRICULUM
    ]
    stages.append(Stage("keypoints", POSE_SCHEDULE, build_pose_dataset, compute_pose_loss))
    card = Card(
        MOTION_ARCHITECTURE,
        SIMULATED_LABELS,
        PRETRAINING_CONFIG,
        training={"stages": {stage.name: asdict(stage.schedule) for stage in stages}},
        temperature=TWO_STREAM_TEMPERATURE,
    )
    return TrainingPlan(network, stages, card, [])
