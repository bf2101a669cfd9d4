"""Reading another tool's predictions from a table or from JSON Lines."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np

from nightmoves.core.errors import DatasetError
from nightmoves.core.labels import find_canonical_label, normalize_label
from nightmoves.core.log import log_warning
from nightmoves.datasets.clips import Clip
from nightmoves.datasets.lists import is_video_name
from nightmoves.datasets.tables import (
    Cells,
    Table,
    normalize_column_name,
    read_table,
    unescape_formula,
)
from nightmoves.inference.prediction import MIN_SURE_SCORE, Prediction

# Normalized column names, in order of priority.
_VIDEO_COLUMNS = ("video", "path", "file", "filename", "clip", "name")
_LABEL_COLUMNS = ("prediction", "predicted", "pred", "predictedlabel", "answer", "label", "class")
_CONFIDENCE_COLUMNS = ("score", "confidence", "probability")
_OTHER_COLUMNS = ("", "id", "videoid", "index", "truth", "target")
_NON_CLASS_COLUMNS = {*_VIDEO_COLUMNS, *_LABEL_COLUMNS, *_CONFIDENCE_COLUMNS, *_OTHER_COLUMNS}
_SCORE_PREFIX_PATTERN = re.compile(r"^(score|probability|prob|logit)")
_MAX_REPORTED_LABELS = 5


@dataclass(frozen=True)
class ExternalPrediction:
    video: str
    scores: dict[str, float]
    """The probability of every label, or the confidence of the predicted label only."""
    has_probability: bool = True
    """False if the file gives no confidence from 0 to 1. The score is then a placeholder."""

    @classmethod
    def from_label(cls, video: str, label: str, confidence: float | None) -> ExternalPrediction:
        if confidence is None or not 0 <= confidence <= 1:
            return cls(video, {label: 1.0}, has_probability=False)
        return cls(video, {label: confidence})

    @classmethod
    def from_scores(cls, video: str, scores: dict[str, float]) -> ExternalPrediction:
        """Normalize `scores` to sum to 1, with a softmax if any is negative or all are zero."""
        values = np.array(list(scores.values()), float)
        if values.min() < 0 or not values.any():
            values = np.exp(values - values.max())
        return cls(video, dict(zip(scores, (values / values.sum()).tolist(), strict=True)))

    def to_prediction(
        self, clip: Clip, labels: Sequence[str], allowed_labels: Sequence[str]
    ) -> Prediction:
        """Renormalize over `allowed_labels`. A single label is kept even if it is not allowed."""
        scores = {
            find_canonical_label(labels, label) or label: score
            for label, score in self.scores.items()
        }
        allowed_scores = {label: scores[label] for label in scores if label in allowed_labels}
        if len(scores) > 1 and (total := sum(allowed_scores.values())):
            scores = {label: score / total for label, score in allowed_scores.items()}
        scores = dict(sorted(scores.items(), key=lambda item: -item[1]))
        label, score = next(iter(scores.items()))
        is_sure = self.has_probability and score >= MIN_SURE_SCORE
        return Prediction(str(clip.path), label, score, scores, is_sure)


class _JsonRecord(msgspec.Struct):
    video: str
    label: str = ""
    score: float | None = None
    scores: dict[str, float] = {}


def read_predictions(path: Path, labels: Sequence[str]) -> list[ExternalPrediction]:
    """Read a prediction file. `labels` are the dataset's, and identify the score columns."""
    is_json = path.suffix.lower() in (".json", ".jsonl")
    predictions = _read_json(path) if is_json else _read_prediction_table(path, labels)
    file_labels = {label for prediction in predictions for label in prediction.scores}
    if not any(find_canonical_label(labels, label) for label in file_labels):
        raise DatasetError(
            f"{path} predicts {', '.join(sorted(file_labels)[:_MAX_REPORTED_LABELS]) or 'nothing'}"
            f", but the data has {', '.join(labels)}; write the names of the classes"
        )
    single_labels = {
        label
        for prediction in predictions
        if len(prediction.scores) == 1
        for label in prediction.scores
    }
    if unknown := sorted(
        label for label in single_labels if not find_canonical_label(labels, label)
    ):
        names = ", ".join(unknown[:_MAX_REPORTED_LABELS])
        log_warning(path, f"the data has no {names}, so those predictions count as wrong")
    if not all(prediction.has_probability for prediction in predictions):
        return [replace(prediction, has_probability=False) for prediction in predictions]
    return predictions


def match_predictions(
    clips: Sequence[Clip], predictions: Sequence[ExternalPrediction], path: Path
) -> dict[Path, ExternalPrediction]:
    """Assign each prediction from `path` to the clip with the longest common path suffix."""
    clip_paths_by_suffix: defaultdict[tuple[str, ...], set[Path]] = defaultdict(set)
    for clip in clips:
        for suffix in _list_path_suffixes(clip.path.absolute().as_posix()):
            clip_paths_by_suffix[suffix].add(clip.path)
    candidates: defaultdict[Path, list[tuple[int, ExternalPrediction]]] = defaultdict(list)
    for prediction in predictions:
        suffixes = _list_path_suffixes(prediction.video)
        if suffix := next(filter(clip_paths_by_suffix.__contains__, suffixes), ()):
            clip_path, *other_paths = sorted(clip_paths_by_suffix[suffix])
            if other_paths:
                raise DatasetError(
                    f"{path}: {prediction.video} could be {clip_path} or {other_paths[0]}"
                )
            candidates[clip_path].append((len(suffix), prediction))
    if not candidates:
        raise DatasetError(f"{path} names none of the clips; its first is {predictions[0].video}")
    predictions_by_path = {}
    for clip_path, matches in candidates.items():
        max_length = max(length for length, _ in matches)
        best, *duplicates = (prediction for length, prediction in matches if length == max_length)
        if any(duplicate.scores != best.scores for duplicate in duplicates):
            raise DatasetError(f"{path} has different predictions for {clip_path}")
        predictions_by_path[clip_path] = best
    return predictions_by_path


def _list_path_suffixes(name: str) -> list[tuple[str, ...]]:
    """Return the trailing components, longest first, case-folded and without a video extension."""
    path = PurePosixPath(normalize_label(name).replace("\\", "/"))
    parts = (path.with_suffix("") if is_video_name(path.name) else path).parts
    return [parts[start:] for start in range(len(parts))]


def _read_json(path: Path) -> list[ExternalPrediction]:
    try:
        text = path.read_text("utf-8-sig")
        if text.lstrip().startswith("["):
            records = msgspec.json.decode(text, type=list[_JsonRecord], strict=False)
        else:
            records = msgspec.json.Decoder(_JsonRecord, strict=False).decode_lines(text)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise DatasetError(f"{path} is not a JSON file of predictions: {error}") from error
    for record in records:
        if not all(map(math.isfinite, record.scores.values())):
            raise DatasetError(f"{path}: a score of {record.video} is not a finite number")
    return [
        ExternalPrediction.from_scores(record.video, record.scores)
        if record.scores
        else ExternalPrediction.from_label(record.video, record.label, record.score)
        for record in records
        if record.scores or record.label
    ]


def _read_prediction_table(path: Path, labels: Sequence[str]) -> list[ExternalPrediction]:
    def is_data(cells: Cells) -> bool:
        if any(normalize_column_name(cell) in _VIDEO_COLUMNS for cell in cells):
            return False
        has_name = any(is_video_name(cell) or find_canonical_label(labels, cell) for cell in cells)
        return has_name or any(math.isfinite(_parse_score(cell)) for cell in cells[1:])

    table = read_table(path, is_data, str.split)
    video_column = _find_preferred_column(table, _VIDEO_COLUMNS)
    label_column = _find_preferred_column(table, _LABEL_COLUMNS)
    score_columns = _find_score_columns(table, labels, label_column)
    if video_column is None or (label_column is None and not score_columns):
        raise DatasetError(
            f"{path} needs a header with `video`, and `label` or a column for each class"
        )
    confidence_column = _find_preferred_column(table, _CONFIDENCE_COLUMNS)
    if confidence_column is not None and not any(row[confidence_column] for row in table.rows):
        confidence_column = None
    predictions, errors = [], []
    for row in table.rows:
        video = unescape_formula(row[video_column])
        if score_columns or label_column is None:
            scores = {label: _parse_score(row[column]) for label, column in score_columns.items()}
            if video and all(map(math.isfinite, scores.values())):
                predictions.append(ExternalPrediction.from_scores(video, scores))
                continue
        else:
            label = unescape_formula(row[label_column])
            confidence = None if confidence_column is None else _parse_score(row[confidence_column])
            if video and label and math.isfinite(confidence or 0):
                predictions.append(ExternalPrediction.from_label(video, label, confidence))
                continue
        errors.append(
            (row.line_number, "a video, label or score is missing, or the score is not a number")
        )
    table.raise_row_errors(errors)
    return predictions


def _find_score_columns(
    table: Table, labels: Sequence[str], label_column: int | None
) -> dict[str, int]:
    """Return column indices by label: columns named like `score_Walk`, or else like `Walk`."""
    predicted_labels = () if label_column is None else (row[label_column] for row in table.rows)
    labels_by_column_name = {
        normalize_column_name(label): label for label in (*predicted_labels, *labels)
    }

    def is_score_column(name: str, column: int) -> bool:
        has_number = any(math.isfinite(_parse_score(row[column])) for row in table.rows)
        if name in _NON_CLASS_COLUMNS:
            return has_number and name in labels_by_column_name
        # An empty column of a known class is kept, so that it is reported rather than ignored.
        return has_number or _SCORE_PREFIX_PATTERN.sub("", name) in labels_by_column_name

    numeric_columns = {
        name: column for column, name in enumerate(table.header) if is_score_column(name, column)
    }
    prefixed_columns = {
        _SCORE_PREFIX_PATTERN.sub("", name): column
        for name, column in numeric_columns.items()
        if _SCORE_PREFIX_PATTERN.match(name)
    }
    for columns in (prefixed_columns, numeric_columns):
        if len(columns) > 1 and columns.keys() & labels_by_column_name:
            return {
                labels_by_column_name.get(name, name.title()): column
                for name, column in columns.items()
                if name
            }
    return {}


def _find_preferred_column(table: Table, names: Sequence[str]) -> int | None:
    return next((table.header.index(name) for name in names if name in table.header), None)


def _parse_score(cell: str) -> float:
    """Parse a number that may have a decimal comma or a percent sign. Return NaN on failure."""
    try:
        text = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
        return float(text.removesuffix("%")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return math.nan
