"""`evaluate --events`: a scan's misses and false alarms, against a table of timed labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from pathlib import Path

from nightmoves.core.errors import Failure
from nightmoves.core.labels import IDLE, MOTION, PERSON, find_canonical_label, merge_labels
from nightmoves.core.parallel import ProgressCallback, ignore_progress
from nightmoves.core.storage import StrPath, validate_output_directory
from nightmoves.datasets.temporal_annotations import TemporalAnnotation, read_temporal_annotations
from nightmoves.events.event import Event
from nightmoves.inference.model import Model
from nightmoves.report.tables import write_csv, write_json
from nightmoves.scanning.scan import scan
from nightmoves.video.reader import VideoReader
from nightmoves.video.recordings import group_recordings
from nightmoves.video.source import VideoSource

SCORE_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9)
MATCH_TOLERANCE_SECONDS = 1.0
"""The largest gap between an event and a row that it matches. Annotated times are imprecise."""


@dataclass(frozen=True)
class _Span:
    """An annotation or an event, with times in seconds from the start of its recording."""

    recording_index: int
    start: float
    end: float
    label: str
    score: float = 1.0
    track_id: int = 0

    def matches_in_time(self, other: _Span) -> bool:
        gap_seconds = max(self.start, other.start) - min(self.end, other.end)
        is_same_recording = self.recording_index == other.recording_index
        return is_same_recording and gap_seconds <= MATCH_TOLERANCE_SECONDS


@dataclass(frozen=True)
class EventScore:
    """Metrics of the events of `label` that score at least `threshold`. Fields are JSON keys."""

    label: str
    threshold: float
    labelled: int
    found: int
    events: int
    false_alarms: int
    recall: float | None
    precision: float | None
    false_alarms_per_hour: float | None


@dataclass(frozen=True)
class EventEvaluation:
    videos: int
    hours: float
    scores: list[EventScore]
    unlabelled: list[str]
    """Predicted actions that are not in the table. All their events are false alarms."""
    failed: list[Failure]


def evaluate_events(
    table: StrPath,
    *,
    model: Model | StrPath = "default",
    classes: str | Iterable[str] | None = None,
    root: StrPath | None = None,
    fps: float | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> EventEvaluation:
    """Scan the whole of every video in `table`, and match the events with the table's rows.

    The table has the columns `video`, `start`, `end` and `label`. An `Idle` row adds footage
    without events. `out` is a directory for `evaluation.json` and `scores.csv`.
    """
    clips_root = Path(root or Path(table).parent)
    annotations = read_temporal_annotations(Path(table), clips_root, as_clips=False)
    model = Model.from_source(model)
    paths = list(dict.fromkeys(annotation.video for annotation in annotations))
    directory = None if out is None else validate_output_directory(out, overwrite=overwrite)
    results = list(scan(paths, model=model, classes=classes, fps=fps, progress=progress))
    failures = [result for result in results if isinstance(result, Failure)]
    failed_paths = {Path(failure.video).resolve() for failure in failures}
    positions = {
        segment.path.resolve(): (recording_index, segment.offset)
        for recording_index, recording in enumerate(group_recordings(paths, fps))
        for segment in recording.segments
        if segment.path.resolve() not in failed_paths
    }
    labels = merge_labels(
        [*model.labels, IDLE, PERSON, MOTION], (annotation.label for annotation in annotations)
    )

    def create_span(item: Event | TemporalAnnotation) -> _Span | None:
        if not (position := positions.get(Path(item.video or "").resolve())):
            return None
        recording_index, offset = position
        label = find_canonical_label(labels, item.label) or ""
        span = _Span(recording_index, offset + item.start, offset + item.end, label)
        return (
            replace(span, score=item.score, track_id=item.track)
            if isinstance(item, Event)
            else span
        )

    true_spans = [span for span in map(create_span, annotations) if span and span.label != IDLE]
    events = (result for result in results if isinstance(result, Event))
    event_spans = _merge_visits(filter(None, map(create_span, events)))
    hours = sum(_read_duration(VideoSource.from_address(path, fps)) for path in positions) / 3600
    true_labels = merge_labels(span.label for span in true_spans)
    other_labels = sorted({span.label for span in event_spans} - {*true_labels, PERSON, MOTION})
    scores = [
        _score_events(label, threshold, true_spans, event_spans, hours)
        for label in (*true_labels, *other_labels)
        for threshold in SCORE_THRESHOLDS
    ]
    evaluation = EventEvaluation(len(positions), hours, scores, other_labels, failures)
    if directory:
        write_json(directory / "evaluation.json", asdict(evaluation))
        header = [field.name for field in fields(EventScore)]
        write_csv(directory / "scores.csv", [header, *map(astuple, scores)])
    return evaluation


def _score_events(
    label: str,
    threshold: float,
    true_spans: Sequence[_Span],
    event_spans: Sequence[_Span],
    hours: float,
) -> EventScore:
    """An event is correct if it matches a row of its label. A row matched twice counts once."""
    indices_by_recording = defaultdict(list)
    for index, span in enumerate(true_spans):
        if span.label == label:
            indices_by_recording[span.recording_index].append(index)
    matches_by_event = [
        {
            index
            for index in indices_by_recording.get(event.recording_index, ())
            if true_spans[index].matches_in_time(event)
        }
        for event in event_spans
        if event.label == label and event.score >= threshold
    ]
    row_count = sum(map(len, indices_by_recording.values()))
    matched_row_count = len(set().union(*matches_by_event))
    event_count = len(matches_by_event)
    false_alarm_count = matches_by_event.count(set())
    return EventScore(
        label,
        threshold,
        row_count,
        matched_row_count,
        event_count,
        false_alarm_count,
        recall=matched_row_count / row_count if row_count else None,
        precision=1 - false_alarm_count / event_count if event_count else None,
        false_alarms_per_hour=false_alarm_count / hours if hours else None,
    )


def _merge_visits(event_spans: Iterable[_Span]) -> list[_Span]:
    """Replace the `Person` spans with one per track, covering all of that track's events."""
    other_spans = []
    visits: dict[tuple[int, int], _Span] = {}
    for span in event_spans:
        if span.label != PERSON:
            other_spans.append(span)
        if span.label != MOTION:
            visit = visits.get(key := (span.recording_index, span.track_id), span)
            start, end = min(visit.start, span.start), max(visit.end, span.end)
            score = max(visit.score, span.score)
            visits[key] = _Span(span.recording_index, start, end, PERSON, score)
    return [*other_spans, *visits.values()]


def _read_duration(source: VideoSource) -> float:
    with VideoReader(source) as reader:
        return reader.get_duration_seconds()
