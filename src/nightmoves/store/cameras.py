"""What is stored for each camera: outages, drawn zones and the analyzer's checkpoint."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from nightmoves.events.zones import Zone
from nightmoves.store.database import Database

OutageKind = Literal["offline", "dropped"]
UNLIMITED_CAMERAS_SETTING = "unlimited_cameras"
"""Holds the names of the cameras whose watched zones hide no event."""


@dataclass(frozen=True)
class Fault:
    """Why a camera is offline now."""

    since: float
    """Unix seconds."""
    cause: str


@dataclass(frozen=True)
class Outage:
    id: int
    camera: str
    kind: OutageKind
    since: float
    until: float | None
    """Unix seconds; None while the outage lasts."""
    cause: str


class OutageRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_outage(
        self,
        camera: str,
        kind: OutageKind,
        since: float,
        until: float | None = None,
        cause: str = "",
    ) -> None:
        with self._database.begin_revision():
            row = {"camera": camera, "kind": kind, "since": since, "until": until, "cause": cause}
            self._database.insert_row("outages", row)

    def close_outages(self, camera: str, until: float) -> None:
        """Close all open outages of `camera`, including those of a killed process."""
        with self._database.begin_revision():
            sql = "UPDATE outages SET until = max(?, since) WHERE camera = ? AND until IS NULL"
            self._database.execute_sql(sql, until, camera)

    def list_outages(self, start: float = -math.inf, end: float = math.inf) -> list[Outage]:
        """Those that overlap the Unix times `start` to `end`."""
        sql = """SELECT * FROM outages WHERE (until >= ? OR until IS NULL) AND since < ?
            ORDER BY since"""
        return [Outage(**row) for row in self._database.execute_sql(sql, start, end)]

    def delete_outages(self, *, before: float) -> None:
        with self._database.begin_transaction():
            if self._database.execute_sql(
                "DELETE FROM outages WHERE until < ? RETURNING 1", before
            ):
                self._database.increment_revision()


class ZoneRepository:
    """Zones that were drawn on the review page, as opposed to those in a watch config."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_zones_by_camera(self) -> dict[str, list[Zone]]:
        rows = self._database.execute_sql("SELECT * FROM zones")
        return {row["camera"]: msgspec.json.decode(row["zones"], type=list[Zone]) for row in rows}

    def set_zones(self, camera: str, zones: Sequence[Zone]) -> None:
        with self._database.begin_revision():
            zones_json = msgspec.json.encode(zones).decode()
            self._database.execute_sql("REPLACE INTO zones VALUES (?, ?)", camera, zones_json)


def select_limiting_zones(zones: Sequence[Zone], *, keeps_all_areas: bool) -> list[Zone]:
    """Return the zones that decide whether an event is kept."""
    return [zone for zone in zones if zone.kind == "ignore" or not keeps_all_areas]


class CheckpointRepository:
    """Opaque state that outlives a restart. No view shows it, so the revision is unaffected."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save_checkpoint(self, key: str, state: str) -> None:
        """An unchanged `state` causes no disk write."""
        if self.load_checkpoint(key) != state:
            self._database.execute_sql("REPLACE INTO checkpoints VALUES (?, ?)", key, state)

    def load_checkpoint(self, key: str) -> str | None:
        rows = self._database.execute_sql("SELECT state FROM checkpoints WHERE key = ?", key)
        return rows[0]["state"] if rows else None
