-- "rows" are packed estimates, and "layout" beside them says how. Times are nanoseconds since 1970.

-- JSON: the rows' fields as a NumPy `descr`, and the statuses in the order of their codes.
CREATE TABLE layouts (id INTEGER PRIMARY KEY, layout TEXT NOT NULL);

CREATE TABLE streams (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, since the journal may still hold an old one
    name     TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL,                      -- JSON: all those of its smoother
    filed    INTEGER NOT NULL DEFAULT 0,         -- readings that have moved to chunks
    filed_to INTEGER NOT NULL DEFAULT 0,         -- the last journal entry among them
    latest   BLOB NOT NULL DEFAULT x'',          -- the row among them that stands for the present, after the one before
    arrived  REAL NOT NULL DEFAULT 0,            -- when the last came, in seconds
    layout   INTEGER NOT NULL DEFAULT 1,
    own      TEXT NOT NULL DEFAULT '{}',         -- JSON: the settings that a PUT gave it
    newest   INTEGER,                            -- no filed row has a later time
    vitals   BLOB NOT NULL DEFAULT x''           -- JSON: its kind, noise, health and pace after the filed rows
);

-- A stream's smoother as it was after its filed readings.
CREATE TABLE states (stream INTEGER PRIMARY KEY, state BLOB NOT NULL);

-- One entry a commit, however many streams it touches: counts[i] rows of streams[i], one after another.
CREATE TABLE journal (
    entry   INTEGER PRIMARY KEY,
    arrived REAL NOT NULL,
    streams BLOB NOT NULL,
    counts  BLOB NOT NULL,
    rows    BLOB NOT NULL,
    layout  INTEGER NOT NULL DEFAULT 1
);

-- Consecutive rows of one stream, in order of arrival.
CREATE TABLE chunks (
    id        INTEGER PRIMARY KEY,
    stream    INTEGER NOT NULL,
    reach     INTEGER NOT NULL,  -- newest - oldest < 16 ^ reach
    oldest    INTEGER NOT NULL,
    newest    INTEGER NOT NULL,
    start     INTEGER NOT NULL,  -- how many of the stream's readings came before
    landmarks BLOB NOT NULL,     -- the few rows that stand for the chunk in a chart; empty if it is small
    rows      BLOB NOT NULL,
    layout    INTEGER NOT NULL DEFAULT 1
);
-- The index holds the layout too, or finding it would mean reading past the rows.
CREATE INDEX chunks_by_time ON chunks (stream, reach, oldest, layout);

-- Deleted streams whose chunks are still being cleared away.
CREATE TABLE removed (stream INTEGER PRIMARY KEY);

-- Requests that came with an Idempotency-Key, oldest first.
CREATE TABLE receipts (
    id     INTEGER PRIMARY KEY,
    key    TEXT NOT NULL UNIQUE,
    made   REAL NOT NULL,
    digest BLOB NOT NULL,
    rows   BLOB NOT NULL,
    layout INTEGER NOT NULL DEFAULT 1,
    streams BLOB NOT NULL DEFAULT x''  -- the id of each row's, so that a deleted one can be struck out
);

-- Digests of the MQTT messages committed last.
CREATE TABLE deliveries (id INTEGER PRIMARY KEY, digest BLOB NOT NULL);

-- Every topic filter that the broker's session may hold.
CREATE TABLE subscriptions (topic TEXT PRIMARY KEY) WITHOUT ROWID;

-- Names this service to an MQTT broker.
CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO identity VALUES (lower(hex(randomblob(6))));
