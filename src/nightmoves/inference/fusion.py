"""Late fusion: the weighted mean of several models' probabilities."""

import math
import os
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from nightmoves.core.errors import UsageError
from nightmoves.core.labels import merge_labels, normalize_label
from nightmoves.core.storage import StrPath
from nightmoves.inference.model import Model
from nightmoves.inference.prediction import Recogniser, Scores
from nightmoves.models.card import Provenance
from nightmoves.video.frames import Frame

Models = Recogniser | StrPath | Sequence[Model | StrPath]
"""One model, or several to be fused with equal votes."""


class Fusion(Recogniser):
    """The mean of the models' probabilities, weighted by `votes`.

    Its labels are the union of the models' labels. Where a model lacks a label, it takes the other
    models' probability, so that one without `Idle` cannot turn an empty scene into an action.
    """

    def __init__(
        self,
        models: Sequence[Model | StrPath],
        *,
        votes: Sequence[float] | None = None,
        device: str | None = None,
    ) -> None:
        votes = [1.0] * len(models) if votes is None else votes
        if (
            not models
            or len(votes) != len(models)
            or not all(0 < vote < math.inf for vote in votes)
        ):
            raise UsageError("name at least one model, with one positive vote for each")
        self.models = [Model.from_source(model, device) for model in models]
        self.labels = merge_labels(*(model.labels for model in self.models))
        self.trained_on = reduce(Provenance.merge, (model.trained_on for model in self.models))
        self.uses_simulator = any(model.uses_simulator for model in self.models)
        keys = [normalize_label(label) for label in self.labels]
        self._votes = np.array(votes, float)
        self._columns = [
            [keys.index(normalize_label(label)) for label in model.labels] for model in self.models
        ]

    def score_frames(self, frames: Iterable[Frame]) -> Scores:
        buffer = [frame.copy_for_buffering() for frame in frames]
        return self._fuse_scores([model.score_frames(buffer) for model in self.models])

    def score_file(self, path: StrPath, threads: int) -> Scores:
        return self._fuse_scores([model.score_file(path, threads) for model in self.models])

    def _fuse_scores(self, model_scores: list[Scores]) -> Scores:
        known, has_label = np.zeros((2, len(model_scores), len(self.labels)))
        for row, (scores, columns) in enumerate(zip(model_scores, self._columns, strict=True)):
            known[row, columns], has_label[row, columns] = scores.probabilities, 1
        imputed = (1 - has_label) * (self._votes @ known) / (self._votes @ has_label)
        remainder = np.maximum(1 - imputed.sum(1), 0)[:, None]
        probabilities = self._votes @ (imputed + known * remainder)
        return Scores(
            probabilities / probabilities.sum(),
            has_enough_frames=all(scores.has_enough_frames for scores in model_scores),
            has_motion=all(scores.has_motion for scores in model_scores),
            warning=model_scores[0].warning,
        )


def load_recogniser(model: Models, device: str | None = None) -> Recogniser:
    if isinstance(model, Recogniser):
        return model
    if isinstance(model, str | os.PathLike):
        return Model(model, device=device)
    return Model.from_source(model[0], device) if len(model) == 1 else Fusion(model, device=device)
