-- seq is a row's place in the order of this store's writes, and source the store that it was pulled from, or 0.
ALTER TABLE xxl_runs ADD COLUMN seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE xxl_runs ADD COLUMN source BIGINT NOT NULL DEFAULT 0;
ALTER TABLE xxl_logs ADD COLUMN seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE xxl_logs ADD COLUMN source BIGINT NOT NULL DEFAULT 0;
-- Of two copies of a log, the higher counts.
ALTER TABLE xxl_logs ADD COLUMN version BIGINT NOT NULL DEFAULT 0;

CREATE TABLE xxl_tallies (
    namespace TEXT COLLATE "C" NOT NULL,
    job TEXT COLLATE "C" NOT NULL,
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
