"""The model card: the metadata that a model directory stores in `model.json`."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from nightmoves.core.labels import merge_labels
from nightmoves.light.enhancers import Enhancer
from nightmoves.models.arch import CUSTOM_PREFIX


@dataclass(frozen=True)
class Provenance:
    """The real clips that a model, or any model that it started from, was trained on."""

    clips_per_label: dict[str, int] = field(default_factory=dict)
    groups: tuple[str, ...] = ()
    fingerprints: tuple[str, ...] = ()

    def merge(self, other: Provenance) -> Provenance:
        return Provenance(
            dict(Counter(self.clips_per_label) + Counter(other.clips_per_label)),
            tuple(sorted({*self.groups, *other.groups})),
            tuple(sorted({*self.fingerprints, *other.fingerprints})),
        )


@dataclass(frozen=True)
class Card[Preprocessing]:
    architecture: str
    labels: Annotated[tuple[str, ...], Meta(min_length=2)]
    preprocessing: Preprocessing
    """The settings that turn frames, and a person's boxes, into the network's input."""
    enhancer: str | None = None
    initial_weights: str = "none"
    training: dict[str, Any] = field(default_factory=dict)
    """A record of the training schedule and seed. Inference does not read it."""
    trained_on: Provenance = field(default_factory=Provenance)
    notes: tuple[str, ...] = ()
    temperature: Annotated[float, Meta(gt=0, le=1000)] = 1.0
    """Divides the logits, to calibrate the scores."""
    checksums: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each other file in the directory, by file name."""

    @property
    def is_custom(self) -> bool:
        """Whether the network's code is the user's or that of transformers."""
        return self.architecture.startswith(CUSTOM_PREFIX)

    def __post_init__(self) -> None:
        if len(merge_labels(self.labels)) < len(self.labels):
            raise ValueError("a label is listed twice")
        if self.enhancer is not None:
            Enhancer(self.enhancer)  # raises for an unknown method
