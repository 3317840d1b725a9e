CREATE TABLE xxl_runs (
    id BIGINT NOT NULL PRIMARY KEY,
    -- Below id when the row also holds earlier successes of its job.
    first_id BIGINT NOT NULL,
    namespace VARCHAR(63) NOT NULL,
    job VARCHAR(253) NOT NULL,
    first_due BIGINT NOT NULL,
    last_due BIGINT NOT NULL,
    phase BIGINT NOT NULL,
    -- 0 succeeded, 1 skipped or killed, 2 failed.
    kind BIGINT NOT NULL,
    worth BIGINT NOT NULL,
    size BIGINT NOT NULL,
    body MEDIUMBLOB NOT NULL
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
CREATE INDEX xxl_runs_of_job ON xxl_runs (namespace, job, id, first_due, last_due);
CREATE INDEX xxl_runs_of_namespace ON xxl_runs (namespace, id);
CREATE INDEX xxl_runs_unusual_of_job ON xxl_runs (kind, namespace, job, id);
CREATE INDEX xxl_runs_unusual_of_namespace ON xxl_runs (kind, namespace, id);
CREATE INDEX xxl_runs_unusual ON xxl_runs (kind, id);
CREATE INDEX xxl_runs_by_worth ON xxl_runs (worth, id, size);

CREATE TABLE xxl_logs (
    id BIGINT NOT NULL PRIMARY KEY,
    worth BIGINT NOT NULL,
    size BIGINT NOT NULL,
    tail MEDIUMBLOB NOT NULL
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
CREATE INDEX xxl_logs_by_worth ON xxl_logs (worth, id, size);

CREATE TABLE xxl_totals (
    namespace VARCHAR(63) NOT NULL,
    job VARCHAR(253) NOT NULL,
    -- Since 1970, in UTC.
    day BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    skipped BIGINT NOT NULL,
    within_10ms BIGINT NOT NULL,
    within_100ms BIGINT NOT NULL,
    within_1s BIGINT NOT NULL,
    within_10s BIGINT NOT NULL,
    later BIGINT NOT NULL,
    PRIMARY KEY (namespace, job, day)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
CREATE INDEX xxl_totals_by_day ON xxl_totals (day);
