"""The training pipeline of both bundled networks. Each step caches its result in one file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import nn

from nightmoves.core.parallel import ProgressCallback, ignore_progress
from nightmoves.core.storage import write_atomically
from nightmoves.nn.hardware import choose_device
from nightmoves.nn.schedule import Hardware, TrainingSchedule
from nightmoves.nn.trainer import Stage, fit_stage
from nightmoves.nn.weights import read_tensors, write_tensors
from nightmoves.tracking.detector import PersonDetector
from nightmoves.training.people import footage, graphs, mining, sources
from nightmoves.training.people.annotations import (
    ImageAnnotation,
    read_annotations,
    write_annotations,
)
from nightmoves.training.people.blazepose import load_blazepose
from nightmoves.training.people.datasets import ImageCache, MosaicDataset, PoseCropDataset
from nightmoves.training.people.detector import DetectorNetwork
from nightmoves.training.people.detector_loss import compute_mosaic_loss
from nightmoves.training.people.detr import Detr
from nightmoves.training.people.pose import PoseNetwork, compute_heatmap_loss

SCENE_COUNT = 1200
ANIMAL_SCENE_COUNT = 600
INITIAL_DETECTOR_SCHEDULE = TrainingSchedule(9000, 16, 1.5e-3, seed=1)
DETECTOR_SCHEDULE = TrainingSchedule(4500, 16, 7e-4, seed=2)
POSE_SCHEDULE = TrainingSchedule(6000, 32, 2e-3, seed=4)
_RATE_MULTIPLIERS = {"backbone": 0.5}
_POSE_SOURCES = ("coco", "simulated", "animals", "voc")
"""The first two have keypoints, and the other two provide negative crops."""
_CALIBRATION_CROP_COUNT = 128


@dataclass(frozen=True)
class Recipe:
    """Each step runs its dependencies, loads finished results and resumes interrupted training."""

    data_directory: Path
    """Contains `people/`, `hmdb/` and `arid6/train/`."""
    blazepose_wheel: Path
    work_directory: Path
    hardware: Hardware = field(default_factory=Hardware)
    progress: ProgressCallback = ignore_progress

    def build_detector(self) -> DetectorNetwork:
        return self._load_or_train_detector(
            "detector", DETECTOR_SCHEDULE, self.build_initial_detector, self.build_final_annotations
        )

    def build_initial_detector(self) -> DetectorNetwork:
        create_network = partial(DetectorNetwork, pretrained=True)
        return self._load_or_train_detector(
            "draft", INITIAL_DETECTOR_SCHEDULE, create_network, self.build_annotations
        )

    def build_pose_network(self) -> PoseNetwork:
        def train_network() -> PoseNetwork:
            annotations = [
                annotation
                for annotation in self.build_annotations()
                if annotation.source in _POSE_SOURCES
            ]
            crops = PoseCropDataset(self._load_images(annotations), POSE_SCHEDULE.seed)
            calibration = torch.stack(
                [crops[index]["inputs"] for index in range(_CALIBRATION_CROP_COUNT)]
            )
            load_blazepose(network := PoseNetwork(), self.blazepose_wheel, calibration.float())
            return self._fit_network(
                network, Stage("pose", POSE_SCHEDULE, lambda: crops, compute_heatmap_loss)
            )

        return self._load_or_train("pose", POSE_SCHEDULE, PoseNetwork(), train_network)

    def build_annotations(self) -> list[ImageAnnotation]:
        data_directory = self.data_directory
        image_directory = self._image_directory
        annotators: dict[str, Callable[[], Iterable[ImageAnnotation]]] = {
            "photographs": lambda: sources.import_photographs(
                data_directory / "people", image_directory, self._detr
            ),
            "hmdb": lambda: sources.label_frames(
                "hmdb", footage.read_hmdb_frames(data_directory), image_directory, self._detr
            ),
            "arid": lambda: sources.label_frames(
                "arid", footage.read_arid_frames(data_directory), image_directory, self._detr
            ),
            "simulated": lambda: sources.render_scenes(SCENE_COUNT, image_directory),
        }
        return [
            annotation
            for name, create_annotations in annotators.items()
            for annotation in self._load_or_annotate(name, create_annotations)
        ]

    def build_final_annotations(self) -> list[ImageAnnotation]:
        render_animals = partial(
            sources.render_animal_scenes, ANIMAL_SCENE_COUNT, self._image_directory
        )
        return [*self.build_mined_annotations(), *self._load_or_annotate("pets", render_animals)]

    def build_mined_annotations(self) -> list[ImageAnnotation]:
        """Mine with the initial detector, which has not yet overfitted the training images."""

        def mine_negatives() -> Iterable[ImageAnnotation]:
            graphs.write_detector(
                self.build_initial_detector(), graph_path := self.work_directory / "draft.onnx"
            )
            return mining.add_hard_negatives(
                self._load_images(self.build_annotations()), PersonDetector(graph_path)
            )

        return self._load_or_annotate("mined", mine_negatives)

    def _load_or_train_detector(
        self,
        name: str,
        schedule: TrainingSchedule,
        create_network: Callable[[], DetectorNetwork],
        annotations: Callable[[], list[ImageAnnotation]],
    ) -> DetectorNetwork:
        def train_network() -> DetectorNetwork:
            mosaics = MosaicDataset(self._load_images(annotations()), schedule.seed)
            return self._fit_network(
                create_network(), Stage(name, schedule, lambda: mosaics, compute_mosaic_loss)
            )

        return self._load_or_train(name, schedule, DetectorNetwork(pretrained=False), train_network)

    def _fit_network[Network: nn.Module](self, network: Network, stage: Stage) -> Network:
        stage = replace(stage, rate_multipliers=_RATE_MULTIPLIERS)
        fit_stage(network, stage, self.hardware, self.work_directory, self.progress)
        return network

    def _load_or_train[Network: nn.Module](
        self,
        name: str,
        schedule: TrainingSchedule,
        network: Network,
        train_network: Callable[[], Network],
    ) -> Network:
        if not (path := self.work_directory / f"{name}.safetensors").exists():
            torch.manual_seed(schedule.seed)
            trained = train_network()
            with write_atomically(path) as temporary_path:
                write_tensors(trained, temporary_path)
        network.load_state_dict(read_tensors(path))
        return network.eval()

    def _load_or_annotate(
        self, name: str, create_annotations: Callable[[], Iterable[ImageAnnotation]]
    ) -> list[ImageAnnotation]:
        if not (path := self.work_directory / f"{name}.json").exists():
            self.progress(f"Annotating: {name}", 0, 1)
            write_annotations(create_annotations(), path)
            self.progress(f"Annotating: {name}", 1, 1)
        return read_annotations(path)

    def _load_images(self, annotations: list[ImageAnnotation]) -> ImageCache:
        return ImageCache(self._image_directory, annotations)

    @property
    def _image_directory(self) -> Path:
        return self.work_directory / "pictures"

    @cached_property
    def _detr(self) -> Detr:
        return Detr(choose_device(self.hardware.device))
