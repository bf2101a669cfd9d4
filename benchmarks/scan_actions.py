"""False action labels through `scan`: scan_actions.py DATA

Darkness is simulated with the sensor model and H.264.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from measure import print_row
from tracking import ONE_BY_ONE, prepare_light_variants

import nightmoves
from nightmoves.core.labels import FALL, GENERIC_LABELS

RARE_LABELS = ("Drink", "Pour", "Push", "Wave", "Jump")


def scan_actions(path: Path) -> list[nightmoves.Event]:
    return [event for event in nightmoves.scan(path) if event.label not in GENERIC_LABELS]


def measure_false_actions(data_directory: Path, temporary_directory: Path) -> None:
    print_row("Ordinary footage", "Falls", ", ".join(RARE_LABELS), "All names")
    for name in ("cctv", ONE_BY_ONE):
        for lighting, path in prepare_light_variants(
            data_directory / name, temporary_directory
        ).items():
            label_counts = Counter(event.label for event in scan_actions(path))
            rare_count = sum(label_counts[label] for label in RARE_LABELS)
            print_row(f"{name}, {lighting}", label_counts[FALL], rare_count, dict(label_counts))


def measure_arid(data_directory: Path) -> None:
    """`default` was trained on these clips, so only the count of false falls is a fair test."""
    directory = data_directory / "arid6/train"
    events = sorted(scan_actions(directory), key=lambda event: event.end - event.start)
    longest_labels = {event.video: event.label for event in events}
    predictions = list(nightmoves.predict_all(directory))
    print_row("ARID", "Clips", "Falls", "Named by scan", "As by predict")
    print_row(
        "",
        len(predictions),
        sum(event.label == FALL for event in events),
        len(longest_labels),
        sum(longest_labels.get(prediction.video) == prediction.label for prediction in predictions),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_name:
        measure_false_actions(Path(sys.argv[1]), Path(temporary_name))
    measure_arid(Path(sys.argv[1]))
