-- These are added to any store that lacks them. They are no new format, as older code ignores them.
CREATE INDEX IF NOT EXISTS sources_by_end ON sources (timestamp + seconds);
CREATE INDEX IF NOT EXISTS events_protected ON events (verdict) WHERE protected;
CREATE INDEX IF NOT EXISTS alerts_by_time ON alerts (at);
CREATE INDEX IF NOT EXISTS outages_by_end ON outages (until);
