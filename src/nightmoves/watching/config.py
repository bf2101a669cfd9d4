"""Reads the TOML config of `watch`. Every error names the file, the key and the cause."""

import glob
import os
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import time
from pathlib import Path
from typing import Annotated, Any, cast, get_args
from urllib.parse import quote, urlsplit
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, Struct

from nightmoves.alerts.config import (
    DEFAULT_SNAPSHOT_MODE,
    AlertRule,
    MqttConfig,
    NonEmptyText,
    SnapshotMode,
)
from nightmoves.core.errors import ConfigError, UsageError, attribute_errors, is_mount_missing
from nightmoves.core.storage import StrPath
from nightmoves.events.zones import Zone
from nightmoves.reviewing.server import ServerConfig
from nightmoves.store.retention import RetentionConfig
from nightmoves.video.clocks import parse_timezone
from nightmoves.video.source import VideoSource

_TextOrList = NonEmptyText | Annotated[list[NonEmptyText], Meta(min_length=1)]
_NonNegativeFloat = Annotated[float, Meta(ge=0, le=1e9)]
_PositiveFloat = Annotated[float, Meta(gt=0, le=1e9)]
type _Polygons = dict[str, list[tuple[float, float]]]

_MAX_CAMERA_COUNT = 256
"""Each camera has two threads and a frame buffer, so far more would only exhaust the memory."""
_STATE_RULE_KEYS = ("zones", "exclude_zones")
_EVENT_RULE_KEYS = ("labels", "score", "down_for", *_STATE_RULE_KEYS)
_COMPATIBLE_KEYS = {
    "offline_for": (),
    "summary_at": (),
    "lying_for": _STATE_RULE_KEYS,
    "present_for": _STATE_RULE_KEYS,
    "absent_for": _STATE_RULE_KEYS,
}
"""For each key that makes a rule of its own, those of `_EVENT_RULE_KEYS` that it accepts."""
_BUNDLED_MODEL_NAMES = ("default", "sim")
_VARIABLE_PATTERN = re.compile(r"\$\{(\w+)\}")
_HOURS_PATTERN = re.compile(r"\s*(\d\d?)(?::(\d\d))?\s*[-–]\s*(\d\d?)(?::(\d\d))?\s*")
_TIME_PATTERN = re.compile(r"\s*(\d\d?):(\d\d)(?::(\d\d))?\s*")
_CREDENTIALS_PATTERN = re.compile(r"(?<=://)[^/:]*:[^/]*@")
_GLOB_PATTERN = re.compile(r"[*?\[]")
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f]")
_BACKSLASH_HINT = (
    "a backslash in double quotes is an escape; "
    r"write a Windows path in single quotes, as in 'D:\videos'"
)


class _CameraTable(Struct, forbid_unknown_fields=True):
    source: NonEmptyText
    fps: _PositiveFloat | None = None
    rotate: Annotated[float, Meta(ge=-360, le=360)] = 0
    ca_file: NonEmptyText | None = None
    zones: _Polygons = {}
    ignore: _Polygons = {}


class _AlertTable(Struct, forbid_unknown_fields=True):
    notify: _TextOrList | None = None
    labels: _TextOrList | None = None
    cameras: _TextOrList | None = None
    zones: _TextOrList | None = None
    score: Annotated[float, Meta(ge=0, le=1)] | None = None
    hours: _TextOrList | None = None
    cooldown: _NonNegativeFloat = 60
    down_for: _NonNegativeFloat | None = None
    offline_for: _PositiveFloat | None = None
    exclude_zones: _TextOrList | None = None
    lying_for: _PositiveFloat | None = None
    present_for: _PositiveFloat | None = None
    absent_for: _PositiveFloat | None = None
    summary_at: Any = None
    snapshot: str = DEFAULT_SNAPSHOT_MODE


class _RootTable(Struct, forbid_unknown_fields=True):
    out: NonEmptyText
    cameras: Annotated[dict[str, Any], Meta(min_length=1)]
    model: NonEmptyText = "default"
    device: NonEmptyText | None = None
    classes: _TextOrList | None = None
    timezone: NonEmptyText | None = None
    alerts: list[Any] = []
    mqtt: MqttConfig | None = None
    retention: RetentionConfig = RetentionConfig()
    server: ServerConfig | None = None
    ping_url: NonEmptyText | None = None
    ping_interval: _PositiveFloat = 60


@dataclass(frozen=True)
class CameraConfig:
    name: str
    source: VideoSource
    """A stream, or the absolute path or glob of a recorder's directory. It has no `ca_file`."""
    zones: tuple[Zone, ...] = ()
    ca_file: Path | None = None

    def resolve_source(self) -> VideoSource:
        """Return `source` with `ca_file`. Raises while that file's mount is not ready."""
        return VideoSource.from_address(self.source, ca_file=self.ca_file)


@dataclass(frozen=True)
class WatchConfig:
    path: Path
    output_directory: Path
    model: str
    device: str | None
    classes: tuple[str, ...] | None
    cameras: tuple[CameraConfig, ...]
    rules: tuple[AlertRule, ...]
    mqtt: MqttConfig | None
    retention: RetentionConfig
    timezone: ZoneInfo | None = None
    """None is the system's time zone."""
    server: ServerConfig | None = None
    ping_url: str | None = field(default=None, repr=False)
    ping_interval: float = 60


def read_config(path: StrPath) -> WatchConfig:
    """Read and validate a config. Its relative paths start from its own directory."""
    return _ConfigParser(VideoSource.from_address(path).path).parse_config()


def require_known_names(
    config_path: Path, key: str, names: Iterable[str], known_names: Iterable[str]
) -> None:
    choices = list(dict.fromkeys(known_names))
    if unknown_names := [name for name in names if name not in choices]:
        hint = f"choose from {', '.join(choices)}" if choices else "there are none"
        raise ConfigError(config_path, key, f"{unknown_names[0]} is unknown; {hint}")


class _ConfigParser:
    def __init__(self, path: Path) -> None:
        self._path = path

    def parse_config(self) -> WatchConfig:
        root = self._convert_table("", self._expand_variables("", self._read_toml()), _RootTable)
        if len(root.cameras) > _MAX_CAMERA_COUNT:
            cause = f"there are {len(root.cameras)}, but the limit is {_MAX_CAMERA_COUNT}"
            raise ConfigError(self._path, "cameras", cause)
        timezone = self._parse_timezone(root.timezone)
        is_bundled = root.model in _BUNDLED_MODEL_NAMES
        return WatchConfig(
            path=self._path,
            output_directory=self._resolve_path("out", root.out),
            model=root.model if is_bundled else str(self._resolve_path("model", root.model)),
            device=root.device,
            classes=_as_tuple(root.classes) or None,
            cameras=tuple(self._parse_camera(name, table) for name, table in root.cameras.items()),
            rules=tuple(
                self._parse_rule(f"alerts[{index}]", table, root, timezone)
                for index, table in enumerate(root.alerts)
            ),
            mqtt=self._parse_mqtt(root.mqtt) if root.mqtt else None,
            retention=root.retention,
            timezone=timezone,
            server=self._parse_server(root.server) if root.server else None,
            ping_url=root.ping_url and self._parse_http_url("ping_url", root.ping_url),
            ping_interval=root.ping_interval,
        )

    def _read_toml(self) -> dict[str, Any]:
        try:
            with attribute_errors(self._path, "", self._path):
                return tomllib.loads(self._path.read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise ConfigError(self._path, "", "it is not UTF-8; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            has_backslash = "\\" in error.doc.split("\n")[error.lineno - 1]
            cause = f"{error}; {_BACKSLASH_HINT}" if has_backslash else error
            raise ConfigError(self._path, "", cause) from None

    def _expand_variables(self, key: str, value: Any) -> Any:
        """Replace each `${NAME}` in the strings of a TOML value by the environment variable."""
        if isinstance(value, dict):
            return {
                name: self._expand_variables(f"{key}.{name}".lstrip("."), item)
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [self._expand_variables(f"{key}[{i}]", item) for i, item in enumerate(value)]
        if isinstance(value, str):
            return _VARIABLE_PATTERN.sub(lambda match: self._read_variable(key, match), value)
        return value

    def _read_variable(self, key: str, match: re.Match[str]) -> str:
        """The value is percent-encoded if `match` lies in a URL's user or password."""
        if (value := os.environ.get(match[1])) is None:
            raise ConfigError(self._path, key, f"the environment has no {match[1]}")
        prefix, suffix = match.string[: match.start()], match.string[match.end() :]
        is_credential = re.search(r"://[^/@]*$", prefix) and re.match(r"[^/]*@", suffix)
        return quote(value, safe="") if is_credential else value

    def _convert_table[Table](self, key: str, value: object, table_type: type[Table]) -> Table:
        try:
            return msgspec.convert(value, table_type)
        except msgspec.ValidationError as error:
            cause, _, location = str(error).partition(" - at `$")
            cause = cause.removeprefix("Object ").replace("field", "key")
            full_key = (key + location.rstrip("`")).strip(".")
            raise ConfigError(self._path, full_key, cause.replace("object", "table")) from None

    def _parse_timezone(self, name: str | None) -> ZoneInfo | None:
        try:
            return parse_timezone(name)
        except UsageError as error:
            raise ConfigError(self._path, "timezone", str(error)) from None

    def _parse_camera(self, name: str, value: object) -> CameraConfig:
        key = f"cameras.{name}"
        table = self._convert_table(key, value, _CameraTable)
        if not name.strip() or not name.isprintable():
            raise ConfigError(self._path, key, "a camera needs a name of printable characters")
        source = VideoSource(_escape_credentials(table.source), table.fps, rotate=table.rotate)
        if not source.is_stream:
            source = replace(source, address=self._parse_directory(f"{key}.source", table.source))
        with attribute_errors(self._path, f"{key}.zones"):
            zones = [Zone(zone, tuple(points)) for zone, points in table.zones.items()]
        with attribute_errors(self._path, f"{key}.ignore"):
            zones += [Zone(zone, tuple(points), "ignore") for zone, points in table.ignore.items()]
        ca_file = self._parse_ca_file(f"{key}.ca_file", table.ca_file) if table.ca_file else None
        return CameraConfig(name, source, tuple(zones), ca_file)

    def _parse_directory(self, key: str, text: str) -> str:
        """Return an absolute path or glob. It need not exist, as a mount may come up later."""
        if re.search(r":[^/\\]*@", text):
            raise ConfigError(self._path, key, "a URL must begin with rtsp:// or the like")
        path = self._resolve_path(key, text)
        if path.is_file():
            raise ConfigError(self._path, key, "it is a file; name a stream or a directory")
        if _GLOB_PATTERN.search(text) and not path.exists():
            directory = Path(glob.escape(str(self._path.parent.resolve())))
            return os.path.normpath(directory / Path(text).expanduser())
        return str(path)

    def _parse_ca_file(self, key: str, text: str) -> Path:
        """A file whose mount is not ready is accepted, and only its connection waits for it."""
        path = self._resolve_path(key, text)
        if not path.is_file() and not is_mount_missing(path):
            raise ConfigError(self._path, key, f"{path}: there is no such file of certificates")
        return path

    def _parse_mqtt(self, mqtt: MqttConfig) -> MqttConfig:
        if re.search(r"[@/\s]|^[^:]*:\d+$", mqtt.host):
            cause = "write only a host name or address; port, username and password are other keys"
            raise ConfigError(self._path, "mqtt.host", cause)
        if not mqtt.ca_file:
            return mqtt
        ca_file = self._parse_ca_file("mqtt.ca_file", mqtt.ca_file)
        return msgspec.structs.replace(mqtt, ca_file=str(ca_file))

    def _parse_server(self, server: ServerConfig) -> ServerConfig:
        if not server.public_url:
            return server
        key = "server.public_url"
        url = self._parse_http_url(key, server.public_url)
        if re.search(r"[@?#]", url):
            cause = "it is sent in every alert, so it cannot have a user, a query or a fragment"
            raise ConfigError(self._path, key, cause)
        return msgspec.structs.replace(server, public_url=url.rstrip("/"))

    def _parse_http_url(self, key: str, text: str) -> str:
        url = _escape_credentials(text.strip())
        with suppress(ValueError):  # `port` raises it unless it is a valid number
            parts = urlsplit(url)
            has_host = bool(parts.hostname) and parts.port != 0
            if parts.scheme in ("http", "https") and has_host and not re.search(r"\s", url):
                return url
        raise ConfigError(self._path, key, 'write a URL such as "https://example.org/path"')

    def _parse_rule(
        self, key: str, value: object, root: _RootTable, timezone: ZoneInfo | None
    ) -> AlertRule:
        table = self._convert_table(key, value, _AlertTable)
        if not table.notify and not root.mqtt:
            cause = "name at least one URL, or add an [mqtt] table"
            raise ConfigError(self._path, f"{key}.notify", cause)
        self._require_compatible_keys(key, table)
        require_known_names(self._path, f"{key}.cameras", _as_tuple(table.cameras), root.cameras)
        require_known_names(self._path, f"{key}.snapshot", [table.snapshot], get_args(SnapshotMode))
        return AlertRule(
            key=key,
            notify=tuple(map(_escape_credentials, _as_tuple(table.notify))),
            labels=_as_tuple(table.labels),
            cameras=_as_tuple(table.cameras),
            zones=_as_tuple(table.zones),
            score=table.score or 0.0,
            hours=tuple(self._parse_hours(f"{key}.hours", text) for text in _as_tuple(table.hours)),
            cooldown=table.cooldown,
            down_for=table.down_for,
            offline_for=table.offline_for,
            timezone=timezone,
            snapshot=cast(SnapshotMode, table.snapshot),
            exclude_zones=_as_tuple(table.exclude_zones),
            lying_for=table.lying_for,
            present_for=table.present_for,
            absent_for=table.absent_for,
            summary_at=self._parse_time_of_day(f"{key}.summary_at", table.summary_at),
        )

    def _require_compatible_keys(self, key: str, table: _AlertTable) -> None:
        names = [n for n in (*_COMPATIBLE_KEYS, *_EVENT_RULE_KEYS) if getattr(table, n) is not None]
        for name in names[1:] if names and names[0] in _COMPATIBLE_KEYS else ():
            if name not in _COMPATIBLE_KEYS[names[0]]:
                cause = f"{names[0]} needs an alert of its own"
                raise ConfigError(self._path, f"{key}.{name}", cause)
        if conflicts := set(_as_tuple(table.zones)) & set(_as_tuple(table.exclude_zones)):
            cause = f"{min(conflicts)} is also in zones"
            raise ConfigError(self._path, f"{key}.exclude_zones", cause)

    def _parse_time_of_day(self, key: str, value: object) -> time | None:
        """`value` is text, or a TOML time without quotes."""
        if value is None or isinstance(value, time):
            return value
        if isinstance(value, str) and (match := _TIME_PATTERN.fullmatch(value)):
            with suppress(ValueError):
                return time(int(match[1]), int(match[2]), int(match[3] or 0))
        raise ConfigError(self._path, key, f'write a time such as "07:00", not "{value}"')

    def _parse_hours(self, key: str, text: str) -> tuple[time, time]:
        match = _HOURS_PATTERN.fullmatch(text)
        numbers = [int(group or 0) for group in match.groups()] if match else []
        times = list(zip(numbers[::2], numbers[1::2], strict=True))
        if not times or any((hour, minute) > (24, 0) or minute > 59 for hour, minute in times):
            raise ConfigError(self._path, key, f'write a span such as "22:00-06:00", not "{text}"')
        start, end = (time(hour % 24, minute) for hour, minute in times)
        return start, end

    def _resolve_path(self, key: str, text: str) -> Path:
        # "D:\recordings\front" is valid TOML, with a carriage return and a form feed in it.
        if _CONTROL_CHARACTER_PATTERN.search(text):
            raise ConfigError(self._path, key, _BACKSLASH_HINT)
        try:
            return (self._path.parent / Path(text).expanduser()).resolve()
        except RuntimeError as error:  # `~user` names no user
            raise ConfigError(self._path, key, error) from None


def _escape_credentials(url: str) -> str:
    """Percent-encode `#` in a URL's user and password, where it would start the fragment."""
    return _CREDENTIALS_PATTERN.sub(lambda match: match[0].replace("#", "%23"), url, count=1)


def _as_tuple(value: str | list[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())
