"""The settings of alert rules and of the MQTT broker. `watching.config` reads them from TOML."""

from dataclasses import dataclass
from datetime import datetime, time
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

NonEmptyText = Annotated[str, Meta(min_length=1)]
_Topic = Annotated[str, Meta(pattern=r"^[^+#\x00]+$")]
SnapshotMode = Literal["skeleton", "image", "none"]
DEFAULT_SNAPSHOT_MODE: SnapshotMode = "skeleton"


@dataclass(frozen=True, repr=False)
class AlertRule:
    """One `[[alerts]]` table. An empty `cameras`, `zones` or `hours` matches any."""

    key: str
    """The table's position in the config, such as `alerts[0]`."""
    notify: tuple[str, ...] = ()
    """Apprise URLs. They hold secrets, so the class has no `repr`."""
    labels: tuple[str, ...] = ()
    cameras: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    score: float = 0.0
    hours: tuple[tuple[time, time], ...] = ()
    cooldown: float = 60.0
    down_for: float | None = None
    offline_for: float | None = None
    timezone: ZoneInfo | None = None
    """The zone of `hours` and of times in alert texts. None is the system's."""
    snapshot: SnapshotMode = DEFAULT_SNAPSHOT_MODE
    """The image that each alert carries. Only `image` has camera pixels."""
    exclude_zones: tuple[str, ...] = ()
    lying_for: float | None = None
    present_for: float | None = None
    absent_for: float | None = None
    summary_at: time | None = None

    @property
    def is_state_rule(self) -> bool:
        return bool(self.lying_for or self.present_for or self.absent_for)

    @property
    def is_event_rule(self) -> bool:
        return not (self.is_state_rule or self.offline_for or self.summary_at)

    def includes_camera(self, camera: str) -> bool:
        return not self.cameras or camera in self.cameras

    def format_timestamp(self, timestamp: float) -> str:
        return f"{datetime.fromtimestamp(timestamp, self.timezone):%H:%M:%S on %Y-%m-%d}"

    def is_active(self, camera: str, timestamp: float) -> bool:
        """Return whether the rule applies to `camera` at the Unix time `timestamp`."""
        if not self.includes_camera(camera):
            return False
        local_time = datetime.fromtimestamp(timestamp, self.timezone).time()
        return not self.hours or any(
            start <= local_time < end if start < end else not end <= local_time < start
            for start, end in self.hours
        )


class MqttConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[mqtt]` table."""

    host: NonEmptyText
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    username: str | None = None
    password: str | None = None
    tls: bool = False
    ca_file: NonEmptyText | None = None
    topic: _Topic = "nightmoves"
    discovery: _Topic = "homeassistant"

    def __repr__(self) -> str:
        return f"MqttConfig({self.host!r})"
