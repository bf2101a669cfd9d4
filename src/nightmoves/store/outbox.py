"""Alerts, stored before they are sent so that neither a restart nor a failing target loses one."""

import math
from dataclasses import asdict, dataclass

from nightmoves.store.database import Database


@dataclass(frozen=True)
class Alert:
    """The field names are the columns of the table `alerts`."""

    key: str
    """Idempotency key: each key is queued for each target only once."""
    target: str
    """A name or a digest; never a URL, which may hold a secret."""
    camera: str
    at: float
    """Unix seconds."""
    title: str
    body: str
    visit: str | None = None
    label: str | None = None
    image_path: str | None = None
    """Relative to the store's directory."""
    attempts: int = 0
    due: float | None = 0.0
    """Unix time of the next attempt; None once the alert is delivered or abandoned."""
    error: str | None = None
    """Why the last attempt failed."""
    event_id: str | None = None
    kind: str | None = None
    """What the alert is about, such as `fall` or `lying_ended`. Release 0.2 stored none."""


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_alert(self, alert: Alert) -> bool:
        """Return False if its key was already queued for its target."""
        with self._database.begin_revision():
            return self._database.insert_row("alerts", asdict(alert))

    def list_due_alerts(self, now: float) -> list[Alert]:
        return self._query_alerts("SELECT * FROM alerts WHERE due <= ? ORDER BY at", now)

    def list_alerts(self, *, since: float = 0, until: float = math.inf) -> list[Alert]:
        sql = "SELECT * FROM alerts WHERE at >= ? AND at < ? ORDER BY at, rowid"
        return self._query_alerts(sql, since, until)

    def list_image_paths(self) -> set[str]:
        sql = "SELECT DISTINCT image_path FROM alerts WHERE image_path IS NOT NULL"
        return {row["image_path"] for row in self._database.execute_sql(sql)}

    def record_attempt(
        self, alert: Alert, error: str | None = None, retry_at: float | None = None
    ) -> None:
        """The alert is delivered without an `error`, and abandoned with one but no `retry_at`."""
        sql = """UPDATE alerts SET attempts = attempts + 1, error = ?, due = ?
            WHERE key = ? AND target = ?"""
        with self._database.begin_revision():
            self._database.execute_sql(sql, error, retry_at, alert.key, alert.target)

    def delete_alerts(self, *, before: float) -> list[Alert]:
        """Delete and return delivered or abandoned alerts. The caller deletes their images."""
        with self._database.begin_transaction():
            sql = "DELETE FROM alerts WHERE at < ? AND due IS NULL RETURNING *"
            if alerts := self._query_alerts(sql, before):
                self._database.increment_revision()
            return alerts

    def _query_alerts(self, sql: str, *values: object) -> list[Alert]:
        return [Alert(**row) for row in self._database.execute_sql(sql, *values)]
