"""Built-in labels, and case-insensitive matching of labels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from nightmoves.core.errors import UsageError

IDLE = "Idle"
FALL = "Fall"
OTHER = "Other"
"""The model's class for any action without a label of its own."""
PERSON = "Person"
"""The event label of a person with no recognised action."""
MOTION = "Motion"
"""The event label of a moving object that is not a person."""
GENERIC_LABELS = (PERSON, MOTION)
ARID_LABELS = (
    "Drink", "Jump", "Pick", "Pour", "Push", "Run", "Sit", "Stand", "Turn", "Walk", "Wave",
)  # fmt: skip


def normalize_label(label: str) -> str:
    """Return a key that ignores case, surrounding whitespace and Unicode composition."""
    return unicodedata.normalize("NFC", label).strip().casefold()


def is_generic_label(label: str) -> bool:
    """Return whether `label` is `Person` or `Motion`, which name no action."""
    return find_canonical_label(GENERIC_LABELS, label) is not None


def validate_label(label: str) -> str:
    """Return `label`, or raise if it is not valid as the name of a class directory."""
    if not label:
        raise UsageError("the label is missing")
    if not re.fullmatch(r"(?!\.)[^/\\\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,80}", label):
        raise UsageError(f"the label {label!r} cannot be a directory name")
    return label


def merge_labels(*label_lists: Iterable[str]) -> tuple[str, ...]:
    """Return each distinct label once, in order of first occurrence and as first written."""
    merged: dict[str, str] = {}
    for labels in label_lists:
        for label in labels:
            merged.setdefault(normalize_label(label), label)
    return tuple(merged.values())


def find_canonical_label(known: Iterable[str], label: str) -> str | None:
    """Return the element of `known` that equals `label` after normalization, if any."""
    key = normalize_label(label)
    return next((name for name in known if normalize_label(name) == key), None)


def select_labels(known: Sequence[str], requested: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return the `requested` labels (a list or comma-separated) in the order of `known`."""
    if requested is None:
        return tuple(known)
    names = requested.split(",") if isinstance(requested, str) else requested
    matches = {name.strip(): find_canonical_label(known, name) for name in names if name.strip()}
    unknown = [name for name, label in matches.items() if label is None]
    if unknown or not matches:
        problem = f"unknown class {', '.join(unknown)}" if unknown else "no class is named"
        raise UsageError(f"{problem}; choose from {', '.join(known)}")
    return tuple(label for label in known if label in matches.values())
