-- Scan store format 3. `timestamp`, `at`, `due`, `since` and `until` are Unix seconds.

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);
INSERT INTO settings VALUES ('revision', '0');

-- One file, or one continuous run on a live stream. The columns are the fields of StoredSource.
CREATE TABLE sources (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    camera TEXT NOT NULL,
    path TEXT,
    clock TEXT,  -- ISO 8601, with or without a UTC offset
    content_digest TEXT NOT NULL,
    stat_digest TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('waiting', 'reading', 'finished', 'failed')),
    seconds REAL NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    problem TEXT,
    timestamp REAL,
    size_bytes INTEGER,
    tail_digest TEXT,
    settings TEXT  -- JSON: ScanSettings
);
CREATE INDEX sources_by_path ON sources (path);
CREATE INDEX sources_by_content ON sources (content_digest);

CREATE TABLE events (
    id TEXT PRIMARY KEY,
    source_id TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    visit_id TEXT NOT NULL,
    timestamp REAL,
    detection TEXT NOT NULL,  -- JSON: the event as detected, which a review never alters
    media TEXT NOT NULL,  -- JSON: Media
    verdict TEXT CHECK (verdict IN ('confirmed', 'corrected', 'dismissed', 'removed')),
    correction TEXT NOT NULL DEFAULT '{}',  -- JSON: label, start, end or box
    notes TEXT NOT NULL DEFAULT '{}',  -- JSON: the columns that the user added to events.csv
    kept INTEGER NOT NULL DEFAULT 0,
    stale INTEGER NOT NULL DEFAULT 0,  -- not yet detected by the source's latest reading
    changed_revision INTEGER NOT NULL,
    listed_revision INTEGER,  -- the revision since which events.csv has had a row for it
    protected INTEGER GENERATED ALWAYS AS (kept OR verdict IS NOT NULL OR notes != '{}'),
    reviewed_revision INTEGER NOT NULL DEFAULT 0,
    excerpt_pending INTEGER NOT NULL DEFAULT 0,
    previous_detection TEXT  -- JSON: of a protected event, while its source is read again
);
CREATE INDEX events_by_source ON events (source_id, stale);
CREATE INDEX events_by_change ON events (changed_revision);
CREATE INDEX events_by_time ON events (timestamp);

CREATE TABLE outages (
    id INTEGER PRIMARY KEY,
    camera TEXT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('offline', 'dropped')),
    since REAL NOT NULL,
    until REAL,  -- NULL while the outage lasts
    cause TEXT NOT NULL
);

CREATE TABLE zones (
    camera TEXT PRIMARY KEY,
    zones TEXT NOT NULL  -- JSON
);

-- The outbox: a row for each alert and target. The columns are the fields of Alert.
CREATE TABLE alerts (
    key TEXT NOT NULL,
    target TEXT NOT NULL,
    camera TEXT NOT NULL,
    at REAL NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    visit TEXT,
    label TEXT,
    image_path TEXT,
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL,
    error TEXT,
    event_id TEXT,
    kind TEXT,
    PRIMARY KEY (key, target)
);
CREATE INDEX alerts_by_due ON alerts (due) WHERE due IS NOT NULL;

CREATE TABLE checkpoints (
    key TEXT PRIMARY KEY,
    state TEXT NOT NULL  -- JSON that the store does not interpret
) WITHOUT ROWID;

-- Media files of deleted events that are still on disk.
CREATE TABLE pending_deletions (
    path TEXT PRIMARY KEY
) WITHOUT ROWID;

-- What each version of events.csv showed for an event: the base of a three-way merge.
CREATE TABLE row_snapshots (
    event_id TEXT NOT NULL REFERENCES events ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    imported INTEGER NOT NULL,  -- 0: as written, 1: as the user last saved that version
    snapshot TEXT NOT NULL,  -- JSON: RowSnapshot
    PRIMARY KEY (event_id, revision, imported)
) WITHOUT ROWID;
