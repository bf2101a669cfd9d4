-- From format 2 to format 3. format2.py fills the columns that need more than SQL.

ALTER TABLE sources RENAME COLUMN content TO content_digest;
ALTER TABLE sources RENAME COLUMN stamp TO stat_digest;
ALTER TABLE sources ADD COLUMN timestamp REAL;
ALTER TABLE sources ADD COLUMN size_bytes INTEGER;
ALTER TABLE sources ADD COLUMN tail_digest TEXT;
ALTER TABLE sources ADD COLUMN settings TEXT;

ALTER TABLE events RENAME COLUMN source TO source_id;
ALTER TABLE events RENAME COLUMN visit TO visit_id;
ALTER TABLE events RENAME COLUMN at TO timestamp;
ALTER TABLE events RENAME COLUMN found TO detection;
ALTER TABLE events RENAME COLUMN changed TO changed_revision;
ALTER TABLE events RENAME COLUMN listed TO listed_revision;
ALTER TABLE events RENAME COLUMN precious TO protected;
ALTER TABLE events ADD COLUMN reviewed_revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN excerpt_pending INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN previous_detection TEXT;
UPDATE events SET reviewed_revision = changed_revision WHERE verdict IS NOT NULL;

ALTER TABLE alerts RENAME COLUMN picture TO image_path;
ALTER TABLE alerts ADD COLUMN event_id TEXT;
ALTER TABLE alerts ADD COLUMN kind TEXT;

CREATE TABLE checkpoints (
    key TEXT PRIMARY KEY,
    state TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE pending_deletions (
    path TEXT PRIMARY KEY
) WITHOUT ROWID;

CREATE TABLE row_snapshots (
    event_id TEXT NOT NULL REFERENCES events ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    imported INTEGER NOT NULL,
    snapshot TEXT NOT NULL,
    PRIMARY KEY (event_id, revision, imported)
) WITHOUT ROWID;
