-- seq is a row's place in the order of this store's writes, and source the store that it was pulled from, or 0.
ALTER TABLE xxl_runs ADD COLUMN seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE xxl_runs ADD COLUMN source BIGINT NOT NULL DEFAULT 0;
ALTER TABLE xxl_logs ADD COLUMN seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE xxl_logs ADD COLUMN source BIGINT NOT NULL DEFAULT 0;
-- Of two copies of a log, the higher counts.
ALTER TABLE xxl_logs ADD COLUMN version BIGINT NOT NULL DEFAULT 0;

CREATE TABLE xxl_tallies (
    namespace TEXT NOT NULL,
    job TEXT NOT NULL,
    day BIGINT NOT NULL,
    -- Who counted: one term of one leader. Its counts only rise, so copies merge by maximum.
    origin BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    skipped BIGINT NOT NULL,
    within_10ms BIGINT NOT NULL,
    within_100ms BIGINT NOT NULL,
    within_1s BIGINT NOT NULL,
    within_10s BIGINT NOT NULL,
    later BIGINT NOT NULL,
    -- Of those that failed, the ones whose results came after all.
    corrected BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    source BIGINT NOT NULL,
    PRIMARY KEY (namespace, job, day, origin)
);
CREATE INDEX xxl_tallies_by_day ON xxl_tallies (day);

-- How far each other store has been pulled.
CREATE TABLE xxl_cursors (
    store BIGINT NOT NULL PRIMARY KEY,
    seq BIGINT NOT NULL
);

-- One row. Only SQLite stores are pulled from, so only they have it.
CREATE TABLE xxl_store (
    id BIGINT NOT NULL,
    -- The last seq that was given out.
    head BIGINT NOT NULL,
    -- 1 until it has caught up with the other replicas.
    is_new BIGINT NOT NULL
);
INSERT INTO xxl_store VALUES (
    1 + abs(random() % 9007199254740991),
    max(
        (SELECT coalesce(max(id), 0) FROM xxl_runs),
        (SELECT coalesce(max(id), 0) FROM xxl_logs),
        (SELECT coalesce(max(rowid), 0) FROM xxl_totals)
    ),
    NOT EXISTS (SELECT 1 FROM xxl_totals)
);

UPDATE xxl_runs SET seq = id;
UPDATE xxl_logs SET seq = id;
INSERT INTO xxl_tallies
SELECT namespace, job, day, (SELECT id FROM xxl_store), succeeded, failed, skipped,
    within_10ms, within_100ms, within_1s, within_10s, later, 0, rowid, 0
FROM xxl_totals;
DELETE FROM xxl_totals;

CREATE INDEX xxl_runs_by_seq ON xxl_runs (seq);
CREATE INDEX xxl_logs_by_seq ON xxl_logs (seq);
CREATE INDEX xxl_tallies_by_seq ON xxl_tallies (seq);
