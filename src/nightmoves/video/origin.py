"""Parsing a recording's start time and camera name from its path."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

from nightmoves.core.storage import StrPath
from nightmoves.video.clocks import is_ambiguous

_YEAR_FIRST = r"(?P<year>20\d\d)[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)"
_YEAR_LAST = r"(?P<first>\d\d?)[-_.](?P<second>\d\d?)[-_.](?P<year>20\d\d)"
_SHORT_YEAR = r"(?<![a-z])[AP](?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)"
_TIME = (
    r"(?P<hour>\d\d|\d(?=[-_.:h]))(?P<time_separator>[-_.:h]?)(?P<minute>\d\d)"
    r"(?:[-_.:m]?(?P<sec>\d\d)s?|(?<=[-_.:h]\d\d))"
    r"(?:(?:\.|(?<=-\d\d)-(?=\d{6})|(?=\d{3}(?!\d)))(?P<fraction>\d{1,6})(?!\.\d))?(?!\d)"
    r"(?:[-_\s]?(?P<meridiem>[ap])\.?m(?![a-z]))?"
    r"(?P<zone>[-_ ]?(?:Z|UTC)(?![a-z0-9+-])|[+-]\d\d:?\d\d(?!\d))?"
)
_DATETIME_PATTERNS = [
    re.compile(rf"(?i)(?<!\d){date}(?P<date_separator>[-_ T.,]{{0,3}}| at ){_TIME}")
    for date in (_YEAR_FIRST, _YEAR_LAST, _SHORT_YEAR)
]
_UNIX_TIME = re.compile(r"(?i)(?<![0-9a-f])(1[4-9]\d{8})\.?(\d{3})?(?![0-9a-z])")
_NEGATIVE_UTC_OFFSET = re.compile(r"-(?:(?:0[1-9]|1[0-2]):?00|0[239]:?30)")

_DATE_DIRECTORY = r"(?:^|/)(?P<year>20\d\d)[-_./]?(?P<month>\d\d)[-_./]?(?P<day>\d\d)"
_FRIGATE_PATH = re.compile(
    rf"{_DATE_DIRECTORY}/(?P<hour>\d\d)/[^/]+/(?P<minute>\d\d)\.(?P<sec>\d\d)$"
)
_HOUR_DIRECTORY_PATH = re.compile(
    rf"{_DATE_DIRECTORY}/?(?P<hour>\d\d)/(?P<minute>\d\d)[-_.]?(?P<sec>\d\d)?$"
)
_DAY_DIRECTORY_PATH = re.compile(
    rf"(?i){_DATE_DIRECTORY}(?:/[^/]+){{0,3}}/(?P<prefix>(?:[^/]*?[-_ ])??)"
    rf"(?=\d\d?[-_.:h]?\d\d[-_.:m]?\d\d(?!\d)){_TIME}[^/]*$"
)
_DATE_COMPONENT = re.compile(r"20\d\d([-_.]?\d\d){0,3}")

_REOLINK_PREFIX = re.compile(r"Rec[MS][0-9A-F]{2}(_DST|_)?")
"""The stream and the format version. The rest of such a name holds times, flags and a size."""
_METADATA_SUFFIX = re.compile(
    r"""(?ix) \[.*?\]                                     # flags
    | (?<![a-z0-9]) (?:
        \d+ (?:[-_.:T ]\d\d(?!\d)){2,} (?:[-_ ]?[ap]m)?   # the end time
        | (?=[a-f]*\d) [0-9a-f]{6,}                       # a size or a checksum
        | (?!ch) [a-z]{0,2} (?:\d{5,}|0\d{3})             # a counter, but no channel number
        | dst
    ) (?![a-z0-9])"""
)
"""Text after the start time that varies between the files of one camera."""


@dataclass(frozen=True)
class RecordingOrigin:
    """Where and when a file was recorded."""

    start: datetime | None
    """Naive for this machine's local time. None if the path has no unambiguous time."""
    camera: str
    directory: Path
    """The file's directory, without the components that only hold dates and hours."""


def parse_origin(path: StrPath, timezone: tzinfo | None = None) -> RecordingOrigin | None:
    """None if `path` has neither a time nor a counter for a name.

    A time without a UTC offset is in `timezone`, or else in this machine's zone.
    """
    file = Path(os.path.abspath(path))  # noqa: PTH100 (a symbolic link keeps its own name)
    stem, directory = file.stem, _strip_date_components(file.parent)
    for pattern in _DATETIME_PATTERNS:
        if match := pattern.search(stem):
            with suppress(ValueError):
                prefix, suffix = stem[: match.start()], pattern.sub("", stem[match.end() :])
                return _build_origin(_parse_datetime(match, timezone), directory, prefix, suffix)
    if match := _UNIX_TIME.search(stem):
        timestamp = float(f"{match[1]}.{match[2] or 0}")
        start = datetime.fromtimestamp(timestamp, UTC).astimezone(timezone)
        prefix = re.sub(r"\d\dM\d\dS", "", stem[: match.start()])
        return _build_origin(start, directory, prefix, stem[match.end() :])
    with suppress(ValueError):
        if origin := _parse_dated_directories(file, directory, timezone):
            return origin
    return _build_origin(None, directory) if stem.isdecimal() else None


def _parse_dated_directories(
    file: Path, directory: Path, timezone: tzinfo | None
) -> RecordingOrigin | None:
    """For layouts in which the directories hold the date, and the name holds the time."""
    text = file.with_suffix("").as_posix()
    if match := _FRIGATE_PATH.search(text):
        return _build_origin(_parse_datetime(match, UTC), directory)
    if match := _HOUR_DIRECTORY_PATH.search(text):
        return _build_origin(_parse_datetime(match, timezone), directory)
    if file.parent.name.isdecimal() and file.stem == f"{file.parent.name}-video":
        # ZoneMinder names a file and its directory after the event ID, which may look like a time.
        return _build_origin(None, _strip_date_components(file.parent.parent))
    if match := _DAY_DIRECTORY_PATH.search(text):
        end = max(match.end(name) for name in ("sec", "fraction", "zone"))
        end = max(end, match.end("meridiem") + 1)
        start = _parse_datetime(match, timezone)
        return _build_origin(start, directory, match["prefix"], text[end:])
    return None


def _build_origin(
    start: datetime | None, directory: Path, prefix: str = "", suffix: str = ""
) -> RecordingOrigin:
    """The camera's name is the text before and after the time, or else the directory's name."""
    parts = () if _REOLINK_PREFIX.fullmatch(prefix) else (prefix, _METADATA_SUFFIX.sub("", suffix))
    camera = "_".join(filter(None, (part.strip("-_. ") for part in parts)))
    return RecordingOrigin(start, camera or directory.name, directory)


def _parse_datetime(match: re.Match[str], timezone: tzinfo | None) -> datetime | None:
    """None if the time is ambiguous. Raises ValueError if the digits are not a valid time."""
    fields = {name: text for name, text in match.groupdict().items() if text}
    year, hour = 2000 + int(fields["year"]) % 100, int(fields["hour"])
    if "meridiem" in fields and hour <= 12:
        hour = hour % 12 + 12 * (fields["meridiem"].lower() == "p")
    if "first" in fields:
        month, day = sorted((int(fields["first"]), int(fields["second"])))
    else:
        month, day = int(fields["month"]), int(fields["day"])
    moment = datetime(year, month, day, hour, int(fields["minute"]), int(fields.get("sec", 0)))
    moment += timedelta(seconds=float(f"0.{fields.get('fraction', 0)}"))
    if "first" in fields and month != day <= 12:
        return None
    moment = moment.replace(tzinfo=_parse_utc_offset(fields) or timezone)
    return None if is_ambiguous(moment) else moment


def _parse_utc_offset(fields: dict[str, str]) -> tzinfo | None:
    zone = fields.get("zone", "")
    if zone[-1:].isalpha():
        return UTC
    # After `231500` or `23-15-00`, a suffix such as `-0500` is more likely a counter.
    is_negative_offset = fields.get("date_separator") == "T" or (
        fields.get("time_separator") in (".", ":") and _NEGATIVE_UTC_OFFSET.fullmatch(zone)
    )
    if zone.startswith("+") or (zone and is_negative_offset):
        return datetime.strptime(zone, "%z").tzinfo
    return None


def _strip_date_components(directory: Path) -> Path:
    parts, is_below_date = [], False
    for part in directory.parts:
        if _DATE_COMPONENT.fullmatch(part):
            is_below_date = True
        elif not (is_below_date and re.fullmatch(r"\d\d|dav", part)):
            parts.append(part)
    return Path(*parts)
